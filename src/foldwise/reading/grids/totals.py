"""Recognising rows of totals by their sums, wherever they stand in a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from foldwise.messages import say
from foldwise.notes import Note
from foldwise.numerics.arrays import Array
from foldwise.reading.cells.vocabulary import PADDING
from foldwise.reading.grids.stubs import named_totals
from foldwise.reading.grids.total_sums import Evidence, SuspectSums, readings
from foldwise.reading.grids.total_suspects import MEAN_WORDS, SUM_WORDS, find_suspects
from foldwise.reading.storage.pieces import LINE, Body, StoredPiece, pieces_of, place_of

_PLAIN_WORD = rf"(?i)^\W*(?:{SUM_WORDS}|{MEAN_WORDS})\W*(?:\(.*\))?$"
# The evidence that a row needs, in bits. The less its label says, the more its sums must.
_PLAIN_BITS, _MARKED_BITS, _UNMARKED_BITS = 5, 13, 22
# Among fewer rows, one that says nothing equals the sum of the others by chance too often.
_FEWEST_UNMARKED = 5
_MOST_COLUMNS_COMPARED, _LAST_ROWS, _MOST_NOTES = 40, 3, 3


@dataclass(frozen=True)
class TotalRow:
    """A row that was taken for a total, by its position in the body."""

    row: int
    place: str  # such as "line 21"
    # The cell that calls it a total, if there is one, and that cell's field.
    label: str | None
    field: str | None

    @property
    def name(self) -> str:
        return (
            say("the '{label}' row", label=self.label) if self.label else say("the row of totals")
        )


@dataclass(frozen=True)
class SkippedTotals:
    """A table's rows, and those among them that are left out as totals."""

    body: Body
    fields: Mapping[str, str]  # of each column
    line_word: str
    skipped: Sequence[TotalRow]

    def pieces(self) -> list[StoredPiece]:
        return pieces_of(self.body.without(self._rows).spans, self.fields, self.line_word)

    def cells(self, columns: Sequence[str]) -> list[pl.Series]:
        """What the totals hold in these columns."""
        return self.body.take(self._rows, [self.fields[name] for name in columns]).get_columns()

    def notes(self) -> list[Note]:
        if len(self.skipped) <= _MOST_NOTES:
            return [
                Note("skipped", say("Skipped {row} on {place}.", row=t.name, place=t.place))
                for t in self.skipped
            ]
        first = self.skipped[0]
        message = say(
            "Skipped {count:,} rows of totals, from {row} on {place}.",
            count=len(self.skipped),
            row=first.name,
            place=first.place,
        )
        return [Note("skipped", message)]

    @property
    def _rows(self) -> Array:
        return np.array([total.row for total in self.skipped], int)


def find_totals(
    body: Body, fields: Sequence[str], line_word: str
) -> tuple[list[TotalRow], list[Note]]:
    """The totals, and notes on rows that are called one but stay."""
    if body.rows < 3:
        return [], []
    sample = body.take(np.unique(np.linspace(0, min(body.rows, 5000) - 1, 30, dtype=int)), fields)
    numeric = [cells.name for cells in sample if _is_mostly_numbers(cells)]
    if not numeric:
        return [], []
    texts = [cells.name for cells in sample if cells.dtype == pl.String]
    named = named_totals(body, fields, numeric)
    suspects = find_suspects(body, texts, numeric, named)
    if suspects.is_empty():
        return [], []
    plain = pl.col("cell").str.contains(_PLAIN_WORD) & (pl.len().over("field", "cell") == 1)
    suspects = suspects.with_columns(plain=plain.fill_null(False))
    compared = numeric[:: -(-len(numeric) // _MOST_COLUMNS_COMPARED)]
    proven = list({*named["row"], *_adding_up(body, compared, suspects)})
    doubts = []
    unproven = suspects.filter("plain", ~pl.col("row").is_in(proven))
    for row, field in unproven["row", "field"].rows():
        is_last = row >= body.rows - _LAST_ROWS
        if is_last and (field in numeric or _leaves_gap(body, row, fields)):
            proven.append(row)
        elif is_last or row == 0:
            doubts.append(row)

    def described(rows: list[int]) -> list[TotalRow]:
        if not rows:
            return []
        chosen = suspects.filter(pl.col("row").is_in(rows))
        places = [place_of(line_word, line) for line in body.take(np.sort(rows), [LINE])[LINE]]
        return list(map(TotalRow, chosen["row"], places, chosen["cell"], chosen["field"]))

    return described(proven), [
        Note(
            "total_kept",
            say(
                "Kept {place} as data: it says '{label}' but does not add up. Delete it if it is "
                "a total.",
                place=kept.place,
                label=kept.label,
            ),
        )
        for kept in described(doubts)
    ]


def _is_mostly_numbers(cells: pl.Series) -> bool:
    if cells.dtype != pl.String:
        return cells.dtype.is_numeric()
    with_digits = cells.str.contains(r"\d").sum()
    words = cells.str.contains(r"^\D*\p{L}{3}\D*$").sum()
    return with_digits > words and 2 * (~np.isnan(readings(cells)).all(axis=1)).sum() > with_digits


def _adding_up(body: Body, fields: Sequence[str], suspects: pl.DataFrame) -> list[int]:
    """The sums lack any real row among the suspects, so failures rejoin them for another try."""
    suspects = suspects.with_columns(peers=pl.len().over("field", "word"))
    proven: set[int] = set()
    for _ in range(3):
        sums = SuspectSums.of(body, fields, suspects["row"].to_numpy())
        passed = _judge(sums, suspects, body.rows)
        proven.update(suspects["row"].filter(passed))
        marked = suspects["word"].is_not_null().to_numpy()
        # Unmarked outliers go first, and then the marked rows that are of ordinary size.
        stays = passed | (marked & (sums.large | (~marked & ~passed).any()))
        if stays.all() or (stays == passed).all():
            break
        suspects = suspects.filter(stays)
    return list(proven)


def _judge(sums: SuspectSums, suspects: pl.DataFrame, rows: int) -> Array:
    marked = suspects["word"].is_not_null().to_numpy()
    grand = [sums.as_sum(sums.whole), sums.as_sum(sums.others)]
    blocks = [sums.between(first, last) for first, last in _groups(suspects)]
    says_mean = suspects["word"].str.contains(MEAN_WORDS).fill_null(False).to_numpy()
    local = [sums.as_sum(block) for block in blocks]
    grand_bits = np.max([match.bits for match in grand], axis=0)
    # There are several groups to try, and so more ways to fit by chance.
    local_bits = [match.bits - 1 for match in local]
    mean_bits = [sums.as_mean(sums.whole).bits, sums.as_mean(blocks[0]).bits * says_mean]
    bits = np.max([grand_bits, *local_bits, *mean_bits], axis=0)
    peers = suspects["peers"].to_numpy()
    word = suspects.select(pl.struct("field", "word").rank("dense")).to_series().to_numpy()
    often = np.bincount(word, bits > 0)[word] >= 0.5 * peers
    alone = np.where(often, bits, grand_bits) >= _MARKED_BITS + 2 * np.log2(peers)
    for match in grand:
        alone |= suspects["plain"].to_numpy() & (match.bits >= _PLAIN_BITS + 3 * (match.misses > 0))

    # Subtotals of small numbers prove little one by one, and much if nearly all of them fit.
    fits = (bits > 0) | np.any([match.misses == 0 for match in local], axis=0)
    fits |= np.any([match.columns > 0 for match in local], axis=0) & (peers > 5)
    together = np.bincount(word, bits.clip(0))[word] >= _MARKED_BITS + peers
    together &= often & (peers > 1)
    together &= np.bincount(word, fits)[word] >= 0.9 * peers

    unmarked = np.any([_needs_no_label(match) for match in grand], axis=0)
    unmarked &= rows > _FEWEST_UNMARKED
    return np.asarray(np.where(marked, alone | (together & fits), unmarked))


def _needs_no_label(match: Evidence) -> Array:
    return np.asarray((match.bits >= _UNMARKED_BITS) & ((match.columns > 1) | (match.misses == 0)))


def _groups(suspects: pl.DataFrame) -> list[tuple[Array, Array]]:
    """The suspects between which each one's group may lie: above or below it, up to the next
    suspect, or else to the next of its own kind where subtotals are nested."""
    own, count = pl.col("own"), len(suspects)
    run = (pl.col("row") - own).alias("run")  # the same for suspects on consecutive rows
    found = suspects.with_columns(own=pl.int_range(count)).with_columns(run)
    bounds = found.select(
        above=own.min().over("run") - 1,
        below=own.max().over("run") + 1,
        same_above=own.shift(1, fill_value=-1).over("field", "word"),
        same_below=own.shift(-1, fill_value=count).over("field", "word"),
    )
    above, below, same_above, same_below = bounds.to_numpy().T
    here = np.arange(count)
    return [(above, here), (here, below), (same_above, here), (here, same_below)]


def _leaves_gap(body: Body, row: int, fields: Sequence[str]) -> bool:
    """Whether a row leaves empty a column that the rows above it all fill."""
    cells = body.take(np.array([row]), fields).row(0, named=True)
    gaps = [f for f, cell in cells.items() if cell is None or not str(cell).strip(PADDING)]
    above = body.without(np.arange(max(body.rows - _LAST_ROWS, min(row, 2)), body.rows))
    return any(not any(above.measure(field, _has_gap)) for field in gaps)


def _has_gap(cells: pl.Series) -> bool:
    return (cells.cast(pl.String) == "").fill_null(True).any()
