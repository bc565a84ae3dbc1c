"""A random sample of a table's rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from foldwise.columns.atoms import Atom
from foldwise.numerics.arrays import Array


@dataclass(frozen=True)
class RowSample:
    """The used rows whose positions have the smallest hashes, in the order of those hashes."""

    numbers: Array  # (atoms, rows): after any transforms, with NaN where missing
    positions: Mapping[Atom, int]  # in `numbers`
    others: pl.DataFrame  # labels, columns with a role, and those that are transformed
    hashes: Array
    size: int

    def __add__(self, other: "RowSample") -> "RowSample":
        both = replace(
            self,
            numbers=np.hstack([self.numbers, other.numbers]),
            others=pl.concat([self.others, other.others], how="vertical_relaxed"),
            hashes=np.r_[self.hashes, other.hashes],
        )
        return both._take(np.argsort(both.hashes)[: self.size])

    def without_copies(self, keys: Array) -> "RowSample":
        return self._take(np.sort(np.unique(keys, return_index=True)[1]))

    def _take(self, rows: Array) -> "RowSample":
        numbers = self.numbers.take(rows, axis=1)
        return replace(self, numbers=numbers, others=self.others[rows], hashes=self.hashes[rows])

    def __getitem__(self, name: str) -> pl.Series:
        """A column as it was read."""
        if name in self.others:
            return self.others[name]
        return pl.Series(name, self.numbers[self.positions[Atom(name)]], nan_to_null=True)

    def frame(self, names: Iterable[str]) -> pl.DataFrame:
        return pl.DataFrame({name: self[name] for name in names})

    def matrix(self, names: Sequence[str]) -> Array:
        """(columns, rows): columns of numbers as they were read."""
        found = (self.positions.get(Atom(name)) for name in names)
        lines = [
            self.others[name].to_numpy() if at is None else self.numbers[at]
            for name, at in zip(names, found, strict=True)
        ]
        return np.array(lines, float).reshape(len(names), len(self.hashes))
