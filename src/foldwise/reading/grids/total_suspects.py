"""A quick pass for the rows that may be totals: those that say so, and those that tower."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from foldwise.numerics.arrays import Array
from foldwise.reading.cells.vocabulary import PADDING
from foldwise.reading.grids.total_sums import readings
from foldwise.reading.storage.pieces import Body, SpanRows

SUM_WORDS = (
    "(?:grand |sub[- ]?)?totals?(?: général| general)?|sous-total|totale|totaal|sum|summe|somme"
    "|suma|zwischensumme|gesamt(?:summe)?|insgesamt|итого|всего"
    "|합 *계|총 *계|소 *계|총 *합계?|계|전 *체|合計|合计|总计|総計|小計|小计"
)
MEAN_WORDS = "mean|average|avg|moyenne|mittelwert|평 *균|平均"
_WORDS = f"{SUM_WORDS}|{MEAN_WORDS}|all|overall|combined|alle|ensemble|전 *국"
# At either end of a cell, as in "Total 2024" and "East total".
_AT_START = rf"(?i)^[^\p{{L}}\d]*({_WORDS})(?:\P{{L}}|$)"
_AT_END = rf"(?i)\P{{L}}({_WORDS})[^\p{{L}}\d]*$"
_LONGEST_MARK = 60
_SAMPLE_ROWS, _COLUMNS_WATCHED = 2000, 6
MARKS = pl.Schema({"row": pl.Int64, "field": pl.String, "word": pl.String, "cell": pl.String})


@dataclass(frozen=True)
class _Scan:
    marks: pl.DataFrame
    levels: set[tuple[str, str]]  # the fields and words that mark many ordinary rows
    largest: list[list[tuple[float, int]]]  # of each watched column, two sizes with their rows


def find_suspects(
    body: Body, texts: Sequence[str], numeric: Sequence[str], named: pl.DataFrame
) -> pl.DataFrame:
    """Each one's `row`, in order; and the `field`, `cell` and `word` that mark it, if any do.

    The `named` rows are among them in any case.
    """
    watched = numeric[:: -(-len(numeric) // _COLUMNS_WATCHED)]
    fields = list(dict.fromkeys([*texts, *watched]))
    scans = list(body.keeper.map(partial(_scan, fields, watched), body.select(np.arange(0))))
    marks = pl.concat(scan.marks for scan in scans)
    for field, word in set().union(*(scan.levels for scan in scans)):
        marks = marks.filter((pl.col("field") != field) | (pl.col("word") != word))
    # A word that fills its column marks nothing. Of a row's other words, the rarest says most.
    uses = pl.len().over("field", "word")
    marks = marks.filter(uses < body.rows).sort(uses, maintain_order=True)
    towering = []
    for by_span in zip(*(scan.largest for scan in scans), strict=True):
        sizes = sorted((entry for two in by_span for entry in two), reverse=True)
        if len(sizes) > 1 and sizes[0][0] > 2 * sizes[1][0] > 0:
            towering.append(sizes[0][1])
    unmarked = pl.DataFrame({"row": pl.Series(towering, dtype=pl.Int64)})
    suspects = pl.concat([marks, named, unmarked], how="diagonal")
    return suspects.unique("row", keep="first").sort("row")


def _scan(fields: Sequence[str], watched: Sequence[str], part: SpanRows) -> _Scan:
    span, start = part.span, part.start
    columns = dict(zip(fields, span.read(fields), strict=True))
    texts = [cells for cells in columns.values() if cells.dtype == pl.String]
    marks = pl.concat([MARKS.to_frame(), *map(_marks, texts)])
    levels = _levels(marks, [columns[field] for field in watched])
    for field, word in levels:
        marks = marks.filter((pl.col("field") != field) | (pl.col("word") != word))
    largest = [_two_largest(columns[field], marks["row"].to_numpy(), start) for field in watched]
    return _Scan(marks.with_columns(pl.col("row") + start), levels, largest)


def says_total(texts: pl.Series) -> pl.Series:
    return texts.str.contains(_AT_START) | texts.str.contains(_AT_END)


def _marks(cells: pl.Series) -> pl.DataFrame:
    # Labels repeat, and searching each only once is much quicker.
    repeats = cells.head(_SAMPLE_ROWS).n_unique() < _SAMPLE_ROWS / 4
    texts = cells.unique() if repeats else cells
    texts = texts.filter(says_total(texts)).unique()
    texts = texts.filter(texts.str.len_chars() <= _LONGEST_MARK)
    if texts.is_empty():
        return MARKS.to_frame()
    words = texts.str.extract(_AT_START).fill_null(texts.str.extract(_AT_END)).str.to_lowercase()
    rows = cells.is_in(texts.implode()).arg_true()
    cell = pl.col("cell")
    return pl.DataFrame({"row": rows.cast(pl.Int64), "cell": cells.gather(rows)}).select(
        "row",
        field=pl.lit(cells.name),
        word=cell.replace_strict(texts, words),
        cell=cell.str.strip_chars(PADDING),
    )


def _levels(marks: pl.DataFrame, columns: Sequence[pl.Series]) -> set[tuple[str, str]]:
    """A word whose many rows are no larger than the rest is a label like any other."""
    early = marks.filter(pl.col("row") < _SAMPLE_ROWS)
    common = early.group_by("field", "word").agg("row").filter(pl.col("row").list.len() >= 50)
    if common.is_empty():
        return set()
    sizes = np.abs(np.nan_to_num(np.hstack([readings(c.head(_SAMPLE_ROWS)) for c in columns])))
    rest = np.delete(sizes, early["row"].to_numpy(), axis=0)
    return {
        (field, word)
        for field, word, rows in common.iter_rows()
        if (sizes[rows].mean(axis=0) * len(rest) <= 1.5 * rest.sum(axis=0)).all()
    }


def _two_largest(cells: pl.Series, marked: Array, start: int) -> list[tuple[float, int]]:
    if cells.dtype == pl.String:
        # Reading every number is slow, and a total is among the longest or near an end.
        lengths = cells.str.len_bytes().fill_null(0).to_numpy()
        longest = np.flatnonzero(lengths == lengths.max())[:50]
        rows = np.setdiff1d(np.r_[longest, np.r_[-50:50] % len(cells)], marked)
        sizes = np.fmax.reduce(np.abs(readings(cells.gather(rows))), axis=1)
    else:
        rows, sizes = None, np.abs(cells.cast(pl.Float64).to_numpy())
        sizes[marked] = 0
    np.fmax(sizes, 0, out=sizes)
    found = []
    for _ in range(min(2, len(sizes))):
        top = int(sizes.argmax())
        found.append((float(sizes[top]), start + (top if rows is None else int(rows[top]))))
        sizes[top] = 0
    return found
