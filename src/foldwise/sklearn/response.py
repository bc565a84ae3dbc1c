"""What is known of each row beside its features: the target, the weight and the exposure."""

import functools
import operator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array

from foldwise.declaration import Task
from foldwise.design.layout import Layout
from foldwise.engine.memory import MemoryPlan
from foldwise.engine.places.local import Local
from foldwise.engine.places.source import Shard
from foldwise.engine.problem import Problem, takes_many_passes
from foldwise.errors import InputError
from foldwise.families import Family, family_of
from foldwise.messages import Message, say, sentences
from foldwise.numerics.arrays import Array
from foldwise.numerics.origin import choose_origin
from foldwise.splits.cells import Cells


@dataclass(frozen=True)
class Response:
    y: Array  # numbers, or positions among the classes
    w: Array
    task: Task
    classes: int = 0
    power: float | None = None
    exposure: Array | None = None
    link: str | None = None

    @functools.cached_property
    def shift(self) -> float:
        if self.task != "linear":
            return 0.0
        some = self.y[self.w > 0][:: max(1, len(self.y) // 1000)]
        low, centre, high = np.sort(some)[np.array([1, 3, 5]) * len(some) // 6]
        return float(choose_origin(centre, (high - low) / 2)[0])

    @property
    def offset(self) -> Array | None:
        """A row with no exposure has no weight, so its offset is never used."""
        return None if self.exposure is None else np.log(np.where(self.w > 0, self.exposure, 1))

    def family(self, *, intercept: bool = False) -> Family:
        shift = self.shift if intercept else 0.0
        return family_of(self.task, self.classes, shift, self.power, self.link)

    def checked(self) -> Self:
        """Refuse a target that the family cannot give. Rows with no exposure lose their weight."""
        family = self.family()
        rule = family.target_rule
        if family.task == "gamma":
            zeros = say("Amounts with zeros need a Tweedie model with a power below 2.")
            rule = sentences(rule, zeros)
        self._refuse(~family.allows(self.y), rule)
        if self.exposure is None:
            return self
        require_log_link(family)
        is_impossible = (self.w > 0) & (self.exposure == 0) & (self.y != 0)
        self._refuse(is_impossible, say("Nothing can have happened where the exposure is 0."))
        if not (w := self.w * (self.exposure > 0)).any():
            raise InputError.saying("Every exposure is zero.")
        return replace(self, w=w)

    def _refuse(self, is_wrong: Array, rule: Message) -> None:
        if is_wrong.any():
            row = int(is_wrong.argmax())
            found = say("y is {value:g} at row {row}, counting from 0.", value=self.y[row], row=row)
            raise InputError(sentences(found, rule))

    def deviance_explained(self, margins: Array, family: Family) -> float:
        """D², against the best constant rate for these rows. `margins` leave out the exposure."""
        offset, floor = self.offset, self.w @ family.floor(self.y)
        known = np.zeros((len(self.y), 1)) if offset is None else offset[:, None]
        constant = family.null_margins(self.w @ family.targets(self.y, known) / self.w.sum())
        own, null = (self.w @ family.losses(z + known, self.y) for z in (margins, constant))
        return float((null - own) / (null - floor)) if null > floor else np.nan

    def problem(self, shards: list[Shard], layout: Layout, cells: Cells, solver: str) -> Problem:
        family = self.family(intercept=layout.intercept)
        many_passes = takes_many_passes(layout, family, cells.count, solver)
        source = Local().source(operator.call, shards, layout.width, 0, many_passes=many_passes)
        return Problem(source, layout, family, cells.count, MemoryPlan())


def require_log_link(family: Family) -> None:
    if not family.has_log_link:
        raise InputError.saying("exposure needs a log link: task='poisson', 'gamma' or 'tweedie'.")


def per_row(name: str, given: Any, rows: int) -> Array:
    """Weights or exposures, from one number for all the rows or one for each. None is 1."""
    if given is None:
        return np.ones(rows)
    given = np.full(rows, given) if np.isscalar(given) else given
    values: Array = check_array(given, ensure_2d=False, dtype=float, input_name=name)
    if values.shape != (rows,) or (values < 0).any():
        raise InputError.saying("{name} needs one number, 0 or more, for each row.", name=name)
    return values
