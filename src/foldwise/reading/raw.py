"""An opened table, whose columns have names but no types yet, and the step that types them.

Each piece's text is counted, the counts are merged, and one decision serves the whole column.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import compress
from operator import methodcaller
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl
from msgspec import structs

from foldwise.errors import InputError
from foldwise.notes import Note
from foldwise.reading.cells.census import Census, census_of_piece, decimal_marks
from foldwise.reading.cells.clocks import stored_clock
from foldwise.reading.cells.converting import (
    Conversion,
    convert,
    declared_order,
    numeric_codes,
    stored_kind,
)
from foldwise.reading.cells.deciding import Decision, lost_scale
from foldwise.reading.cells.value_labels import with_trained_codes
from foldwise.reading.contents import Contents
from foldwise.reading.formats.columnar import FilePiece
from foldwise.reading.grids.totals import SkippedTotals, TotalRow
from foldwise.reading.levels import LevelRule
from foldwise.reading.names import find_columns
from foldwise.reading.partitions import FloatPiece, HeldPiece, TypedPiece
from foldwise.reading.read_options import ReadOptions
from foldwise.reading.storage.float_blocks import FloatBatch
from foldwise.reading.storage.keepers import Keeper, LocalKeeper
from foldwise.reading.storage.pieces import Piece, StoredPiece, frame_of
from foldwise.reading.table import Kind, Mapper, Notation, Table

_Overlay = tuple[pl.DataFrame, frozenset[str]]


@dataclass(frozen=True)
class Remembered:
    """What a model knows of its training table. It settles what a new table leaves ambiguous."""

    levels: Mapping[str, Collection[str]] = field(default_factory=dict)  # is NA one of them?
    notations: Mapping[str, Notation] = field(default_factory=dict)


@dataclass(eq=False, repr=False)
class RawTable:
    """What `open_table` gives. Only the columns that `typed` is asked for are ever examined."""

    name: str
    files: Sequence[Path]  # that it is read from
    # A SHA-256 of the data; of its size and evenly spaced samples where it is huge.
    fingerprint: Callable[[], str]
    _contents: Contents
    _options: ReadOptions
    _keeper: Keeper
    _holder: LocalKeeper | None = None  # of decoded pieces, if this process will load them again

    def __post_init__(self) -> None:
        self.columns, self.description = list(self._contents.schema), self._contents.description

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in self._contents.pieces)

    def declare_missing(self, words: Sequence[str]) -> None:
        """Add to the words given with `--na`."""
        self._options = replace(self._options, na=(*self._options.na, *words))

    @property
    def totals(self) -> SkippedTotals | None:
        return self._contents.totals

    @property
    def skipped_rows(self) -> list[Note]:
        """Notes on the rows below the header that were left out."""
        return [*self._contents.skipped_rows, *(self.totals.notes() if self.totals else [])]

    def skip_only(self, skipped: Sequence[TotalRow]) -> None:
        """Take the other totals for data after all."""
        if self.totals:
            totals = replace(self.totals, skipped=skipped)
            self._contents = replace(self._contents, pieces=totals.pieces(), totals=totals)

    def typed(
        self,
        wanted: Mapping[str, Kind | None],
        mapper: Mapper = map,
        *,
        remembered: Remembered | None = None,
        local: Collection[str] = (),
    ) -> Table:
        """Type the wanted columns; a kind of None is decided from the whole column.

        The times in `local` are read on their own clocks, and not in UTC.
        """
        self._check(wanted)
        contents, remembered = self._contents, remembered or Remembered()
        pieces, schema = contents.pieces, contents.schema
        # Parsed rows are typed once, where they are kept; any others when they are loaded.
        if parsed := [piece for piece in pieces if isinstance(piece, StoredPiece)]:
            parsed, schema = self._with_codes_as_written(parsed, wanted, remembered)
            pieces, mapper = parsed, self._keeper.map
        conversions, notes = self._decide(pieces, schema, wanted, mapper, remembered)
        for name in (n for n, own in conversions.items() if n in local and own.kind == "date"):
            clock = structs.replace(conversions[name].notation, local=True)
            conversions[name] = replace(conversions[name], notation=clock, clock=clock)
        partitions: list[TypedPiece]
        if parsed:
            in_place = _left_in_place(parsed[0], conversions, self._options.na)
            if rest := {name: own for name, own in conversions.items() if name not in in_place}:
                parsed = self._overlaid(parsed, partial(_converted, rest))
            partitions = [(FloatPiece if in_place else TypedPiece)(p, in_place) for p in parsed]
        elif self._holder and (slices := [p for p in pieces if isinstance(p, FilePiece)]):
            self._holder.expect(8 * self.rows * len(conversions))
            partitions = [HeldPiece(piece, conversions, self._holder) for piece in slices]
        else:
            partitions = [TypedPiece(piece, conversions) for piece in pieces]
        of_numbers = LevelRule((), self._options.keep_case)
        return Table(
            {name: own.kind for name, own in conversions.items()},
            partitions,
            (*contents.notes, *self.skipped_rows, *notes),
            {
                name: own.notation
                for name, own in conversions.items()
                if own.kind in ("number", "date")
                or own.levels
                or own.notation.missing_codes
                or own.notation.is_zoned
            },
            {
                name: of_numbers
                if schema[name].is_numeric() and not own.levels
                else self._level_rule(name, own)
                for name, own in conversions.items()
            },
            contents.category_kinds,
        )

    def _level_rule(self, name: str, conversion: Conversion) -> LevelRule:
        dtype = self._contents.schema[name]
        is_declared = dtype in (pl.Categorical, pl.Enum) or bool(conversion.notation.value_labels)
        return LevelRule(declared_order(dtype, conversion), self._options.keep_case or is_declared)

    def verbatim(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """The cells as the user wrote them, one frame for each partition of `typed`."""
        self._check(columns)
        labelled = self._contents.value_labels

        def written(piece: Piece) -> pl.DataFrame:
            read = piece.read_written if isinstance(piece, StoredPiece) else piece.read
            shown = [labelled[c.name].shown(c) if c.name in labelled else c for c in read(columns)]
            return frame_of(shown, piece.rows)

        return map(written, self._contents.pieces)

    def _check(self, columns: Iterable[str]) -> None:
        for name in columns:
            if name not in self._contents.schema:
                spelled = find_columns([name], self.columns)[0]
                raise InputError.saying(
                    "The table has no column '{name}'. Did you mean '{spelled}'?",
                    name=name,
                    spelled=spelled,
                )
            if name in self._contents.faults:
                raise InputError(self._contents.faults[name])
            stored_kind(name, self._contents.schema[name])

    def _decide(
        self,
        pieces: Sequence[Piece],
        schema: Mapping[str, pl.DataType],
        wanted: Mapping[str, Kind | None],
        mapper: Mapper,
        remembered: Remembered,
    ) -> tuple[dict[str, Conversion], list[Note]]:
        stored = {name: stored_kind(name, schema[name]) for name in wanted}
        options, hints, labelled = self._options, self._contents.hints, self._contents.value_labels
        censuses = {
            name: Census()
            for name, kind in wanted.items()
            if stored[name] == "label" and (schema[name] == pl.String or kind in ("number", "date"))
            if name not in labelled
        }
        if censuses:
            for found in mapper(partial(census_of_piece, list(censuses), options.na), pieces):
                for name, census in found.items():
                    censuses[name].merge(census)
        marks = hints.decimal_marks.union(*map(decimal_marks, censuses.values()))
        hints = replace(hints, decimal_marks=marks)
        mark: Any = options.decimal or hints.decimal
        notation = Notation(mark)  # of the columns that are not text

        def locate(row: int) -> str:
            piece = pieces[bisect_right(pieces, row, key=lambda piece: piece.start) - 1]
            [place] = mapper(methodcaller("locate", row - piece.start), [piece])
            return cast(str, place)

        as_stored = cache(partial(Conversion, missing=options.na, notation=notation))
        conversions, notes = {}, []
        for name, kind in wanted.items():
            levels, trained = remembered.levels.get(name), remembered.notations.get(name)
            if name in labelled:
                own, found = labelled[name].conversion(kind, options.na, levels, trained)
            elif name in censuses:
                census = censuses[name]
                decision = Decision(name, census, hints, options, locate, kind, levels, trained)
                own, found = decision.conversion(), decision.notes
            else:
                own, found = as_stored(kind or stored[name]), lost_scale(name, trained)
                if getattr(schema[name], "time_zone", None):
                    own = _zoned(own, schema[name], levels)
            conversions[name] = _as_trained(name, own, trained) if trained else own
            notes += found
        return conversions, notes

    def _with_codes_as_written(
        self, pieces: list[StoredPiece], wanted: Mapping[str, Kind | None], remembered: Remembered
    ) -> tuple[list[StoredPiece], Mapping[str, pl.DataType]]:
        """The pieces and their schema, with text again in the columns that parsing has harmed."""
        # It made one number of the codes 1.1 and 1.10, and took the point of 250.000 for the
        # decimal mark, which a model that was trained with a decimal comma must not.
        schema, hints = dict(self._contents.schema), self._contents.hints
        unsettled = hints.separator and not (hints.decimal or self._options.decimal)
        commas = {n for n, was in remembered.notations.items() if unsettled and was.decimal == ","}
        codes = [
            name
            for name, kind in wanted.items()
            if (kind == "label" or name in commas) and schema[name].is_float()
        ]
        if pieces[0].line_word:
            floats = [name for name, kind in wanted.items() if not kind and schema[name].is_float()]
            # It also made a number of the month 2020.10. The first piece shows where it may have.
            [months] = self._keeper.map(partial(_like_months, floats), pieces[:1])
            codes += months
        if codes and all(piece.span.written for piece in pieces):
            schema |= dict.fromkeys(codes, pl.String())
            pieces = self._overlaid(pieces, partial(_written, codes))
        return pieces, schema

    def _overlaid(
        self, pieces: list[StoredPiece], make: Callable[[StoredPiece], _Overlay]
    ) -> list[StoredPiece]:
        overlays = list(self._keeper.make(make, pieces))
        for piece in pieces:
            if piece.overlay:
                self._keeper.discard(piece.overlay[0])
        return [replace(piece, overlay=new) for piece, new in zip(pieces, overlays, strict=True)]


def _like_months(columns: Sequence[str], piece: StoredPiece) -> list[str]:
    """Those whose first numbers mostly look like 2020.03, or like 2020.3."""
    if not columns or not piece.rows:
        return []
    first = piece.span.take(np.arange(min(piece.rows, 100)), [piece.fields[n] for n in columns])
    x = first.to_numpy()
    hundredths = (np.modf(x)[0] * 100).round(6)
    fits = (x > 1500) & (x < 2300) & np.isin(hundredths, [*range(1, 13), *range(20, 100, 10)])
    return list(compress(columns, 2 * fits.sum(axis=0) > np.isfinite(x).sum(axis=0)))


def _zoned(stored: Conversion, dtype: pl.DataType, levels: Collection[str] | None) -> Conversion:
    """For stored times. As labels they are in UTC, which older models' levels mark with +00:00."""
    marked = [level for level in levels or () if level.endswith("+00:00")]
    bare = [re.sub(r"( 00:00:00)?(\.0+)?\+00:00$", "", level) for level in marked]
    return replace(
        stored, notation=stored_clock(dtype), levels=dict(zip(bare, marked, strict=True))
    )


def _as_trained(name: str, conversion: Conversion, trained: Notation) -> Conversion:
    if not trained.local:
        return with_trained_codes(conversion, trained)
    if (
        len(trained.offsets) > 1
        and 0 not in trained.offsets
        and conversion.notation.offsets == (0,)
    ):
        raise InputError.saying(
            "Column '{name}' is in UTC, but the model was trained on local times with several "
            "offsets, so it cannot tell the local time. Convert the column to its time zone.",
            name=name,
        )
    return replace(conversion, clock=trained)


def _left_in_place(
    piece: StoredPiece, conversions: Mapping[str, Conversion], na: Sequence[str]
) -> dict[str, Conversion]:
    """The columns of a pandas frame that are the wanted numbers just as they are."""
    batch = piece.span.batch
    if not isinstance(batch, FloatBatch) or (na and len(numeric_codes(na))):
        return {}
    return {
        name: own
        for name, own in conversions.items()
        if own.kind == "number" and piece.fields[name] in batch.floats.addresses
        if not own.notation.missing_codes
    }


def _overlay(piece: StoredPiece, columns: Sequence[pl.Series]) -> _Overlay:
    frame = pl.DataFrame({piece.fields[cells.name]: cells for cells in columns})
    return frame, frozenset(cells.name for cells in columns)


def _written(columns: Sequence[str], piece: StoredPiece) -> _Overlay:
    return _overlay(piece, piece.read_written(columns).get_columns())


def _converted(conversions: Mapping[str, Conversion], piece: StoredPiece) -> _Overlay:
    covered = piece.overlay[1] if piece.overlay else frozenset()
    changed = []
    for cells in piece.read(list(conversions)):
        typed = convert(cells, conversions[cells.name], piece.locate)
        if typed is not cells or cells.name in covered:
            changed.append(typed)
    return _overlay(piece, changed)
