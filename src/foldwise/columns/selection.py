"""Which rows of a partition are used, with what weight."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from foldwise.columns.atoms import Atom
from foldwise.columns.inputs import refuse_rows, row_weights, transformed
from foldwise.errors import InputError
from foldwise.families import Family
from foldwise.messages import say, sentences
from foldwise.numerics.arrays import Array
from foldwise.reading.names import unnamed
from foldwise.reading.table import Locate

OFFSET_RULE = say("An offset needs a value in every row.")
_ZERO_OFFSET = say("With a log link, --exposure can replace the offset, and leaves out such rows.")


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
    offsets: tuple[Atom, ...] = ()
    exposure: str | None = None  # its logarithm is one more offset
    trials: str | None = None
    cluster: tuple[str, ...] = ()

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
    def sizes(self) -> dict[str, str]:
        """{column: its option}, for those that say how much could happen in a row."""
        options = {"--exposure": self.exposure, "--trials": self.trials}
        return {column: option for option, column in options.items() if column is not None}

    @property
    def known(self) -> list[str]:
        """The numbers that describe a row beside its features, and get no coefficient."""
        return list(dict.fromkeys([*(atom.column for atom in self.offsets), *self.sizes]))

    @property
    def columns(self) -> list[str]:
        names = [self.target.column, self.weighing, *self.splitting, *self.complete, *self.compared]
        names += self.known
        return list(dict.fromkeys(name for name in names if name is not None))

    def count_gaps(self, frame: pl.DataFrame) -> tuple[int, Counter[str]]:
        """The rows with a target that are left out as incomplete, and each column's part in it."""
        has_target = unnamed(frame[self.target.column]).is_not_null()
        gaps = {name: has_target & unnamed(frame[name]).is_null() for name in self.complete}
        rows = np.any(list(gaps.values()), axis=0).sum()
        return int(rows), +Counter({name: int(cells.sum()) for name, cells in gaps.items()})

    def weigh(self, frame: pl.DataFrame, locate: Locate) -> Array:
        """Each row's weight: 0 for one that is not used."""
        used = unnamed(frame[self.target.column]).is_not_null().to_numpy(writable=True)
        for name in self.complete:
            if frame[name].has_nulls():
                used &= unnamed(frame[name]).is_not_null().to_numpy()
        w: Array = used * 1.0
        if self.weighing is not None:
            w = row_weights(frame[self.weighing], used, locate) / self.mean_weight
        for name, option in self.sizes.items():
            size, y = (frame[own].cast(pl.Float64).to_numpy() for own in (name, self.target.column))
            rule = say("{option} needs a number, 0 or more, in every row.", option=option)
            refuse_rows(name, size, (w > 0) & ~(size >= 0), locate, rule)
            rule = say(
                "Nothing can have happened there, so '{target}' must be 0 too.",
                target=self.target.column,
            )
            refuse_rows(name, size, (w > 0) & (size == 0) & (y != 0), locate, rule)
            w = w * (size > 0)
        for name, option in self.splitting.items():
            if (absent := unnamed(frame[name]).is_null().to_numpy() & (w > 0)).any():
                raise InputError.saying(
                    "Column '{name}', {place}: the cell is empty, and {option} needs a value "
                    "in every row. Fill it in or remove the row.",
                    name=name,
                    place=locate(int(np.argmax(absent))),
                    option=option,
                )
        return w

    def per_trial(
        self, family: Family, frame: pl.DataFrame, y: Array, w: Array, locate: Locate
    ) -> tuple[Array, Array]:
        """The targets, checked against the family's range, and the weights.

        Successes become a share, which weighs as much as its trials.
        """
        name, used = self.target.column, w > 0
        if self.trials is not None:
            trials = np.where(used, frame[self.trials].cast(pl.Float64).to_numpy(), 1)
            rule = say(
                "Successes run from 0 to the number of trials in '{trials}'.", trials=self.trials
            )
            refuse_rows(name, y, used & ~family.allows(y / trials), locate, rule)
            return y / trials, w * trials
        if family.has_deviance:
            rule = family.target_rule
            if family.task == "gamma" and not y[used].min(initial=1):
                rule = sentences(rule, say("For amounts with zeros, use --task tweedie."))
            refuse_rows(name, y, used & ~family.allows(y), locate, rule)
        return y, w

    def offset(self, frame: pl.DataFrame, locate: Locate, used: Array) -> Array | None:
        """The known part of each used row's margin, if there is one."""
        parts = []
        for atom in self.offsets:
            parts.append(
                transformed(frame[atom.column], atom.transforms, locate, used, _ZERO_OFFSET)
            )
            refuse_rows(atom.column, parts[-1], used & np.isnan(parts[-1]), locate, OFFSET_RULE)
        if self.exposure is not None:
            exposure = frame[self.exposure].cast(pl.Float64).to_numpy()
            parts.append(np.log(np.where(used, exposure, 1)))
        return np.sum(parts, axis=0) if parts else None
