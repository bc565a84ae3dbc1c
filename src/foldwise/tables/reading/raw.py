"""An opened table, whose columns have names but no types yet."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from foldwise.errors import InputError
from foldwise.notes import Note
from foldwise.tables.names import find_columns
from foldwise.tables.reading.converting import Plan, convert, stored_kind
from foldwise.tables.reading.deciding import Dialect
from foldwise.tables.reading.options import ReadOptions
from foldwise.tables.reading.pieces import Piece, StoredPiece
from foldwise.tables.reading.store import Store
from foldwise.tables.reading.typed import Levels, TypedPartition, plan_columns
from foldwise.tables.table import Kind, Mapper, Table
from foldwise.threads import parallel_map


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


class RawTable:
    def __init__(
        self,
        name: str,
        contents: Contents,
        fingerprint: Callable[[], str],
        options: ReadOptions,
        store: Store,
    ) -> None:
        self.name = name
        self.columns = list(contents.schema)
        self.rows = sum(piece.rows for piece in contents.pieces)
        self.description = contents.description
        self._contents, self._options, self._store = contents, options, store
        self._fingerprint = fingerprint

    def fingerprint(self) -> str:
        """A SHA-256 of the data; of its size and evenly spaced samples where it is huge."""
        return self._fingerprint()

    def declare_missing(self, words: Sequence[str]) -> None:
        """Add to the words given with `--na`."""
        self._options = replace(self._options, na=(*self._options.na, *words))

    def typed(
        self,
        wanted: Mapping[str, Kind | None],
        mapper: Mapper = map,
        *,
        levels: Levels | None = None,
    ) -> Table:
        """Type the wanted columns; a kind of None is decided from the whole column.

        `levels` gives a model's known labels, which settle whether a cell such as NA is one.
        """
        self._check(wanted)
        contents = self._contents
        if stored := [piece for piece in contents.pieces if isinstance(piece, StoredPiece)]:
            plans, notes, converted = self._convert_once(stored, wanted, levels)
            partitions = [TypedPartition(piece, {}) for piece in converted]
        else:
            plans, notes = self._plan(contents.pieces, contents.schema, wanted, mapper, levels)
            partitions = [TypedPartition(piece, plans) for piece in contents.pieces]
        kinds = {name: plan.kind for name, plan in plans.items()}
        return Table(kinds, partitions, (*contents.notes, *notes))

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
        levels: Levels | None,
    ) -> tuple[dict[str, Plan], list[Note]]:
        dialect = self._contents.dialect
        return plan_columns(pieces, schema, wanted, self._options, mapper, dialect, levels)

    def _convert_once(
        self, pieces: list[StoredPiece], wanted: Mapping[str, Kind | None], levels: Levels | None
    ) -> tuple[dict[str, Plan], list[Note], list[StoredPiece]]:
        """Rows that this process holds are typed here and now, whatever the mapper."""
        schema = dict(self._contents.schema)
        # Parsing made one number of the codes 1.1 and 1.10.
        codes = [name for name in wanted if wanted[name] == "label" and schema[name].is_float()]
        if codes and all(piece.span.written for piece in pieces):
            schema |= dict.fromkeys(codes, pl.String())
            pieces = [self._overlaid(p, p.read_written(codes).get_columns()) for p in pieces]
        plans, notes = self._plan(pieces, schema, wanted, parallel_map, levels)
        return plans, notes, list(parallel_map(partial(self._converted, plans=plans), pieces))

    def _converted(self, piece: StoredPiece, plans: Mapping[str, Plan]) -> StoredPiece:
        covered = piece.overlay[1] if piece.overlay else frozenset()
        changed = []
        for cells in piece.read(list(plans)):
            typed = convert(cells, plans[cells.name], piece.locate)
            if typed is not cells or cells.name in covered:
                changed.append(typed)
        return self._overlaid(piece, changed) if changed else piece

    def _overlaid(self, piece: StoredPiece, columns: Sequence[pl.Series]) -> StoredPiece:
        block = self._store.keep(pl.DataFrame({piece.fields[c.name]: c for c in columns}))
        return replace(piece, overlay=(block, frozenset(cells.name for cells in columns)))
