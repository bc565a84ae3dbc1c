"""Pieces as partitions: their cells are given as the types that were decided for the table."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from foldwise.numerics.arrays import Array
from foldwise.reading.cells.converting import Conversion, convert
from foldwise.reading.formats.columnar import FilePiece
from foldwise.reading.storage.float_blocks import FloatBatch
from foldwise.reading.storage.keepers import LocalKeeper
from foldwise.reading.storage.pieces import Piece, StoredPiece, frame_of


def side_by_side(runs: Sequence[Array], rows: int) -> Array:
    """The runs of columns as one matrix. A single run is not copied."""
    if len(runs) == 1:
        return runs[0]
    return np.concatenate([run.T for run in runs]).T if runs else np.zeros((rows, 0))


class TypedPiece:
    """A piece as a `Partition`. `conversions` is empty if its cells have been converted already."""

    def __init__(self, piece: Piece, conversions: Mapping[str, Conversion]) -> None:
        self.start, self.rows, self.batches = piece.start, piece.rows, piece.batches
        self.piece, self.conversions, self.locate = piece, conversions, piece.locate

    def load(self, columns: Sequence[str]) -> pl.DataFrame:
        stored = self.piece.read(columns)
        if not self.conversions:
            return stored
        typed = [convert(cells, self.conversions[cells.name], self.locate) for cells in stored]
        return frame_of(typed, self.rows)

    def load_numbers(self, columns: Sequence[str]) -> Array:
        matrix = side_by_side(self.number_runs(columns), self.rows).view()
        matrix.flags.writeable = False
        return matrix

    def number_runs(self, columns: Sequence[str]) -> list[Array]:
        loaded = self.load(list(dict.fromkeys(columns)))
        # Unlike `to_numpy`, `rechunk` lets other threads run while it joins a column's parts.
        return [loaded.get_column(name).rechunk().to_numpy()[:, None] for name in columns]


class HeldPiece(TypedPiece):
    """A piece of a Parquet or Arrow file, which holds what it has decoded while there is room."""

    def __init__(
        self, piece: FilePiece, conversions: Mapping[str, Conversion], keeper: LocalKeeper
    ) -> None:
        super().__init__(piece, conversions)
        self._keeper, self._stamp, self._held = keeper, piece.file.stamp, dict[str, pl.Series]()

    def __reduce__(self) -> tuple[object, ...]:
        """It travels to another process without what it holds."""
        return TypedPiece, (self.piece, self.conversions)

    def load(self, columns: Sequence[str]) -> pl.DataFrame:
        self._stamp.check()
        found = {name: self._held[name] for name in columns if name in self._held}
        if new := [name for name in columns if name not in found]:
            frame = super().load(new)
            if self._keeper.claim(frame):
                frame = frame.rechunk()
                self._held.update(zip(new, frame, strict=True))
            found.update(zip(new, frame, strict=True))
        return frame_of([found[name] for name in columns], self.rows)


class FloatPiece(TypedPiece):
    """A piece of a pandas frame. The columns in `conversions` are floats that were left in place.

    They are looked at only when they are first loaded. The others have been converted already.
    """

    def __init__(self, piece: StoredPiece, conversions: Mapping[str, Conversion]) -> None:
        super().__init__(piece, conversions)
        assert isinstance(piece.span.batch, FloatBatch)
        self._floats, self._fields = piece.span.batch.floats, piece.fields
        self._converted: dict[str, pl.Series] = {}
        self._checked: set[str] = set()

    def load(self, columns: Sequence[str]) -> pl.DataFrame:
        found = {name: self._converted[name] for name in columns if name in self._converted}
        for cells in self.piece.read([name for name in columns if name not in found]):
            name = cells.name
            if name in self.conversions:
                self._converted[name] = convert(cells, self.conversions[name], self.locate)
            found[name] = self._converted.get(name, cells)
        return frame_of([found[name] for name in columns], self.rows)

    def load_numbers(self, columns: Sequence[str]) -> Array:
        matrix = super().load_numbers(columns)
        if not self._checked.issuperset(columns):
            with np.errstate(all="ignore"):
                sums = np.ones(self.rows, matrix.dtype) @ matrix
            doubtful = np.flatnonzero(~np.isfinite(sums)).tolist()
            if infinite := [columns[j] for j in doubtful if np.isinf(matrix[:, j]).any()]:
                self.load(infinite[:1])  # which says where it is
            self._checked.update(columns)
        return matrix

    def number_runs(self, columns: Sequence[str]) -> list[Array]:
        if not columns:
            return []
        known, fields, floats = self.conversions, self._fields, self._floats
        others = iter(super().number_runs([name for name in columns if name not in known]))
        addresses = [floats.addresses[fields[name]] if name in known else -2 for name in columns]
        firsts = [0, *(np.flatnonzero(np.diff(addresses) != 1) + 1).tolist()]
        return [
            next(others) if addresses[first] < 0 else floats.run(addresses[first], stop - first)
            for first, stop in zip(firsts, [*firsts[1:], len(columns)], strict=True)
        ]
