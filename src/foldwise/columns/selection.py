"""Which rows of a partition are used, with what weight."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from foldwise.columns.atoms import Atom
from foldwise.columns.inputs import row_weights
from foldwise.errors import InputError
from foldwise.numerics.arrays import Array
from foldwise.reading.names import unnamed
from foldwise.reading.table import Locate


@dataclass(frozen=True)
class Selection:
    """The columns that are not features, and the features that may not be missing."""

    target: Atom
    weights: str | None = None
    group: str | None = None
    time: str | None = None
    fold: str | None = None
    complete: tuple[str, ...] = ()
    counts: str | None = None  # in place of `weights`: a row stands for this many
    mean_weight: float = 1.0  # weights are divided by it, so that only their ratios matter
    compared: tuple[str, ...] = ()  # where the table holds copies, the columns that tell them

    @property
    def weighing(self) -> str | None:
        """The column of weights or of counts."""
        return self.counts if self.weights is None else self.weights

    @property
    def splitting(self) -> dict[str, str]:
        """{column: its option}"""
        options = {"--group": self.group, "--time": self.time, "--fold-column": self.fold}
        return {column: option for option, column in options.items() if column is not None}

    @property
    def columns(self) -> list[str]:
        names = [self.target.column, self.weighing, *self.splitting, *self.complete, *self.compared]
        return list(dict.fromkeys(name for name in names if name is not None))

    def weigh(self, frame: pl.DataFrame, locate: Locate) -> Array:
        """Each row's weight: 0 for one that is not used."""
        used = unnamed(frame[self.target.column]).is_not_null().to_numpy(writable=True)
        for name in self.complete:
            if frame[name].has_nulls():
                used &= unnamed(frame[name]).is_not_null().to_numpy()
        w: Array = used * 1.0
        if self.weighing is not None:
            w = row_weights(frame[self.weighing], used, locate) / self.mean_weight
        for name, option in self.splitting.items():
            if (absent := unnamed(frame[name]).is_null().to_numpy() & (w > 0)).any():
                raise InputError(
                    f"Column '{name}', {locate(int(np.argmax(absent)))}: the cell is empty, and "
                    f"{option} needs a value in every row. Fill it in or remove the row."
                )
        return w
