"""The stub of a statistical table: its first columns, whose labels say what each row is about."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from foldwise.numerics.arrays import Array
from foldwise.reading.cells.vocabulary import PADDING
from foldwise.reading.grids.first_rows import is_word, starts_with_year
from foldwise.reading.grids.total_suspects import MARKS, says_total
from foldwise.reading.storage.pieces import Body, Span

_STUB_COLUMNS = 6
# A stub is judged in memory. Published tables are far shorter than this.
_MOST_ROWS = 200_000
_FIRST_ROWS = 1000
# A few gaps in a few rows are as likely to be missing cells.
_FEWEST_GAPS = 4
# Not "Total", "All" or "Average", which are also a firm, an answer and a grade.
_WHOLE = (
    r"(?i)^(?:합 *계|총 *계|소 *계|총 *합계?|계|전 *체|전 *국|合計|合计|总计|総計|小計|小计|全国"
    r"|sub[- ]?total|grand total)(?: *평균| *\(.*\))?$"
)


@dataclass(frozen=True)
class _FilledSpan(Span):
    """Rows in which an empty cell of some fields takes the label above it."""

    carried: Mapping[str, str | None] = field(default_factory=dict)  # from the spans before

    def read(self, fields: Sequence[str]) -> list[pl.Series]:
        found = super().read(fields)
        for index, name in enumerate(fields):
            if name in self.carried:
                # A row that is left out, such as a subtotal, may be the one with the label.
                [cells] = self.batch.read([name], self.offset, self.rows + len(self.holes))
                before = pl.Series(cells.name, [self.carried[name]], pl.String).cast(cells.dtype)
                found[index] = before.append(_trimmed(cells)).forward_fill()[self._stored() + 1]
        return found

    def take(self, positions: Array, fields: Sequence[str]) -> pl.DataFrame:
        return pl.DataFrame(self.read(fields))[positions]


def fill_labels(body: Body, fields: Sequence[str]) -> tuple[Body, list[str]]:
    """Repeat each label that is given once for the rows below it, and say in which fields."""
    fields = fields[:-1][:_STUB_COLUMNS]
    if not fields or not body.rows or not any(_stub(body, fields, _FIRST_ROWS).null_count().row(0)):
        return body, []
    stub, filled = _stub(body, fields, _MOST_ROWS), []
    starts = np.arange(stub.height) == 0  # of the groups that the columns to the left make
    for cells in stub:
        if _is_given_once(cells, starts):
            filled.append(cells.name)
            starts |= cells.is_not_null().to_numpy()
        elif cells.has_nulls():
            break
        elif not (cells.cast(pl.Float64, strict=False).diff() == 1).fill_null(False)[1:].all():
            starts |= cells.ne_missing(cells.shift()).to_numpy()
    if not filled:
        return body, []
    carried = pl.DataFrame(
        {name: pl.Series(list(body.measure(name, _last_label)), dtype=pl.String) for name in filled}
    ).select(pl.all().forward_fill().shift())
    pairs = zip(body.spans, carried.iter_rows(named=True), strict=True)
    spans = [_FilledSpan(**vars(span), carried=labels) for span, labels in pairs]
    return replace(body, spans=spans), filled


def _is_given_once(cells: pl.Series, starts: Array) -> bool:
    """Whether labels open every group, head several rows each, and do not come again in a group."""
    given, labels = cells.is_not_null().to_numpy(), cells.drop_nulls().cast(pl.String)
    if len(labels) < 2 or cells.null_count() < _FEWEST_GAPS or not given[starts].all():
        return False
    if not all(is_word(label) or starts_with_year(label) for label in labels.unique()):
        return False
    heights = np.diff(np.r_[np.flatnonzero(given), len(cells)])[~says_total(labels).to_numpy()]
    distinct = (
        not pl.DataFrame({"label": labels, "group": starts.cumsum()[given]}).is_duplicated().any()
    )
    return (distinct or len(set(heights)) == 1) and (heights > 1).sum() > 2 * (heights == 1).sum()


def named_totals(body: Body, fields: Sequence[str], numeric: Collection[str]) -> pl.DataFrame:
    """The rows that stand for a whole by their label and place, as `MARKS`.

    They need not add up, since a national rate is no sum and its weights are not in the table.
    """
    fields = fields[:_STUB_COLUMNS]
    texts = [name for name in fields if name not in numeric and body.rows <= _MOST_ROWS]
    texts = [name for name in texts if any(body.measure(name, _names_whole))]
    stub = _stub(body, fields, _MOST_ROWS).with_row_index("row") if texts else pl.DataFrame()
    found = []
    for name in texts:
        label = pl.col(name)
        parts = stub.filter(~label.str.contains(_WHOLE))
        for word in stub.filter(label.str.contains(_WHOLE))[name].unique():
            rows = _wholes(stub.filter(label == word), parts, name)
            found += [(row, name, word, word) for row in rows]
    return pl.DataFrame(found, MARKS, orient="row")


def _wholes(wholes: pl.DataFrame, parts: pl.DataFrame, name: str) -> list[int]:
    """A whole comes once in each group of rows, such as a year's or a province's, first or last.

    A label that is an ordinary level, as 전국 is among areas of delivery, comes anywhere.
    """
    if parts[name].n_unique() < 2:
        return []
    keys: list[str] = []
    for key in parts.columns[1:]:
        if (wholes.n_unique(keys) if keys else 1) == wholes.height:
            break
        if parts[key].is_in(wholes[key].implode(), nulls_equal=True).all():
            keys.append(key)
    whole = pl.col(name) == wholes[name][0]
    groups = (
        pl.concat([wholes, parts])
        .sort("row")
        .group_by(keys or pl.lit(0))
        .agg(
            pl.col("row").filter(whole).first(),
            once=whole.sum() == 1,
            # A list of names may be sorted by its figures, which puts the whole among them.
            placed=whole.first() | whole.last() | (pl.col(name).n_unique() == pl.len()),
            has_parts=pl.len() > 1,
        )
        .filter("has_parts")
    )
    return groups["row"].to_list() if (groups["once"] & groups["placed"]).all() else []


def _stub(body: Body, fields: Sequence[str], rows: int) -> pl.DataFrame:
    return pl.DataFrame(map(_trimmed, body.take(np.arange(min(rows, body.rows)), fields)))


def _trimmed(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars(PADDING).replace("", None) if cells.dtype == pl.String else cells


def _last_label(cells: pl.Series) -> str | None:
    labels = _trimmed(cells).drop_nulls().tail(1).cast(pl.String)
    if cells.dtype.is_float():
        labels = labels.str.strip_suffix(".0")
    return labels[0] if len(labels) else None


def _names_whole(cells: pl.Series) -> bool:
    return cells.dtype == pl.String and _trimmed(cells.unique()).str.contains(_WHOLE).any()
