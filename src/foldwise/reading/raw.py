"""An opened table, whose columns have names but no types yet."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import polars as pl

from foldwise.errors import InputError
from foldwise.notes import Note
from foldwise.reading.cells.converting import Plan, convert, declared_order, stored_kind
from foldwise.reading.cells.deciding import Dialect
from foldwise.reading.grids.totals import Total, Totals
from foldwise.reading.levels import LevelRule
from foldwise.reading.names import find_columns
from foldwise.reading.options import ReadOptions
from foldwise.reading.storage.pieces import Piece, StoredPiece
from foldwise.reading.storage.store import Keeper
from foldwise.reading.table import Kind, Mapper, Table
from foldwise.reading.typed import Remembered, TypedPartition, plan_columns

_Overlay = tuple[pl.DataFrame, frozenset[str]]


@dataclass(frozen=True)
class Contents:
    """What the reader of any format finds."""

    description: str
    schema: Mapping[str, pl.DataType]
    pieces: Sequence[Piece]
    notes: Sequence[Note] = ()
    dialect: Dialect = field(default_factory=Dialect)
    # Why a column cannot be used; an error only for those who want it.
    faults: Mapping[str, str] = field(default_factory=dict)
    keeper: Keeper | None = None  # of its blocks, if not the table's own store
    skipped_rows: Sequence[Note] = ()  # on empty rows and footnotes
    totals: Totals | None = None
    # The categorical columns whose categories were numbers or booleans before they became text.
    category_kinds: Mapping[str, Kind] = field(default_factory=dict)


class RawTable:
    def __init__(
        self,
        name: str,
        contents: Contents,
        fingerprint: Callable[[], str],
        options: ReadOptions,
        keeper: Keeper,
        files: Sequence[Path] = (),
    ) -> None:
        self.name, self.files = name, tuple(files)
        self.columns = list(contents.schema)
        self.rows = sum(piece.rows for piece in contents.pieces)
        self.description = contents.description
        self._contents, self._options, self._keeper = contents, options, keeper
        self._fingerprint = fingerprint

    def fingerprint(self) -> str:
        """A SHA-256 of the data; of its size and evenly spaced samples where it is huge."""
        return self._fingerprint()

    def declare_missing(self, words: Sequence[str]) -> None:
        """Add to the words given with `--na`."""
        self._options = replace(self._options, na=(*self._options.na, *words))

    @property
    def totals(self) -> Totals | None:
        return self._contents.totals

    @property
    def skipped_rows(self) -> list[Note]:
        """Notes on the rows below the header that were left out."""
        return [*self._contents.skipped_rows, *(self.totals.notes() if self.totals else [])]

    def skip_only(self, skipped: Sequence[Total]) -> None:
        """Take the other totals for data after all."""
        if self.totals:
            totals = replace(self.totals, skipped=skipped)
            self._contents = replace(self._contents, pieces=totals.pieces(), totals=totals)
            self.rows = sum(piece.rows for piece in self._contents.pieces)

    def typed(
        self,
        wanted: Mapping[str, Kind | None],
        mapper: Mapper = map,
        *,
        remembered: Remembered | None = None,
    ) -> Table:
        """Type the wanted columns; a kind of None is decided from the whole column."""
        self._check(wanted)
        contents, remembered = self._contents, remembered or Remembered()
        if stored := [piece for piece in contents.pieces if isinstance(piece, StoredPiece)]:
            plans, notes, converted = self._convert_once(stored, wanted, remembered)
            partitions = [TypedPartition(piece, {}) for piece in converted]
        else:
            plans, notes = self._plan(contents.pieces, contents.schema, wanted, mapper, remembered)
            partitions = [TypedPartition(piece, plans) for piece in contents.pieces]
        kinds = {name: plan.kind for name, plan in plans.items()}
        notations = {
            n: plan.notation for n, plan in plans.items() if plan.kind in ("number", "date")
        }
        rules = {name: self._level_rule(name, plan) for name, plan in plans.items()}
        notes = [*contents.notes, *self.skipped_rows, *notes]
        return Table(kinds, partitions, tuple(notes), notations, rules, contents.category_kinds)

    def _level_rule(self, name: str, plan: Plan) -> LevelRule:
        dtype = self._contents.schema[name]
        is_declared = dtype in (pl.Categorical, pl.Enum)
        return LevelRule(declared_order(dtype, plan), self._options.keep_case or is_declared)

    def verbatim(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """The cells as the user wrote them, one frame for each partition of `typed`."""
        self._check(columns)
        return (
            piece.read_written(columns) if isinstance(piece, StoredPiece) else piece.read(columns)
            for piece in self._contents.pieces
        )

    def _check(self, columns: Iterable[str]) -> None:
        for name in columns:
            if name not in self._contents.schema:
                spelled = find_columns([name], self.columns)[0]
                raise InputError(f"The table has no column '{name}'. Did you mean '{spelled}'?")
            if name in self._contents.faults:
                raise InputError(self._contents.faults[name])
            stored_kind(name, self._contents.schema[name])

    def _plan(
        self,
        pieces: Sequence[Piece],
        schema: Mapping[str, pl.DataType],
        wanted: Mapping[str, Kind | None],
        mapper: Mapper,
        remembered: Remembered,
    ) -> tuple[dict[str, Plan], list[Note]]:
        dialect = self._contents.dialect
        return plan_columns(pieces, schema, wanted, self._options, mapper, dialect, remembered)

    def _convert_once(
        self, pieces: list[StoredPiece], wanted: Mapping[str, Kind | None], remembered: Remembered
    ) -> tuple[dict[str, Plan], list[Note], list[StoredPiece]]:
        """Parsed rows are typed where they are kept, whatever the mapper."""
        schema = dict(self._contents.schema)
        # Parsing made one number of the codes 1.1 and 1.10, and took the point of 250.000 for the
        # decimal mark, which a model that was trained with a decimal comma must not.
        dialect = self._contents.dialect
        unsettled = dialect.separator and not (dialect.decimal or self._options.decimal)
        commas = {n for n, was in remembered.notations.items() if unsettled and was.decimal == ","}
        codes = [
            name
            for name, kind in wanted.items()
            if (kind == "label" or name in commas) and schema[name].is_float()
        ]
        if codes and all(piece.span.written for piece in pieces):
            schema |= dict.fromkeys(codes, pl.String())
            pieces = self._overlaid(pieces, partial(_written, codes))
        plans, notes = self._plan(pieces, schema, wanted, self._keeper.map, remembered)
        return plans, notes, self._overlaid(pieces, partial(_converted, plans))

    def _overlaid(
        self, pieces: list[StoredPiece], make: Callable[[StoredPiece], _Overlay]
    ) -> list[StoredPiece]:
        overlays = list(self._keeper.make(make, pieces))
        for piece in pieces:
            if piece.overlay:
                self._keeper.discard(piece.overlay[0])
        return [replace(piece, overlay=new) for piece, new in zip(pieces, overlays, strict=True)]


def _overlay(piece: StoredPiece, columns: Sequence[pl.Series]) -> _Overlay:
    frame = pl.DataFrame({piece.fields[cells.name]: cells for cells in columns})
    return frame, frozenset(cells.name for cells in columns)


def _written(columns: Sequence[str], piece: StoredPiece) -> _Overlay:
    return _overlay(piece, piece.read_written(columns).get_columns())


def _converted(plans: Mapping[str, Plan], piece: StoredPiece) -> _Overlay:
    covered = piece.overlay[1] if piece.overlay else frozenset()
    changed = []
    for cells in piece.read(list(plans)):
        typed = convert(cells, plans[cells.name], piece.locate)
        if typed is not cells or cells.name in covered:
            changed.append(typed)
    return _overlay(piece, changed)
