"""The one set of unseen rows that the first page speaks of, so that its figures agree."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from foldwise.messages import row_count, say, sentences
from foldwise.numerics.arrays import Array
from foldwise.views.class_counts import Catch, catch_of
from foldwise.views.unseen_rows import FEW_TEST_ROWS, folds_chose, validation_count
from foldwise.workflow.findings import Findings, HeldOut


class Check:
    """The test rows; if they are few, those of the folds too, as the verdict weighs them.

    The folds must not dilute the latest rows.
    """

    def __init__(self, found: Findings) -> None:
        self.found, tested = found, found.rows["test"]
        is_alone = found.splits.kind == "time" or tested >= FEW_TEST_ROWS
        self.test_is_worse = _loss(found.test) > _loss(found.validation)
        if found.verdict.code == "unstable":  # the trouble must show in the figures
            is_alone = self.test_is_worse
        self.has_folds = bool(found.validation) and not (found.test and is_alone)
        self.parts = [p for p in (found.validation if self.has_folds else None, found.test) if p]
        self.rows = tested * bool(found.test) + validation_count(found) * self.has_folds

    def mean(self, of: Callable[[HeldOut], ArrayLike | None]) -> Array | None:
        """Over the parts that have it, by their weights."""
        known = [(own, part.weight) for part in self.parts if (own := of(part)) is not None]
        if not known:
            return None
        values, weights = zip(*known, strict=True)
        return np.asarray(np.average(values, axis=0, weights=weights))

    def score(self, key: str) -> tuple[float, float] | None:
        """The model's and the baseline's, in the user's units. One that is not known is NaN."""

        def of(part: HeldOut) -> Array | None:
            own = part.user_scores.get(key)
            return None if own is None else np.array([own.value, own.baseline], float)

        both = self.mean(of)
        return None if both is None else (float(both[0]), float(both[1]))

    def cut(self, key: str) -> float:
        """The share of the baseline's error that the model removes."""
        own, baseline = self.score(key) or (0, 0)
        if key == "accuracy":
            own, baseline = 1 - own, 1 - baseline
        return 1 - own / baseline if baseline else 0.0

    @property
    def confusion(self) -> Array:
        return np.asarray(sum(part.confusion for part in self.parts))

    @property
    def catch(self) -> Catch | None:
        return catch_of(self.found, self.confusion)

    @property
    def has_rare_class(self) -> bool:
        return bool(self.catch and self.catch.is_rare)

    def describe(self) -> str:
        found, rows = self.found, row_count(self.rows)
        if found.splits.kind == "time" and not self.has_folds:
            return say(
                "The model was checked on the latest {rows}, which it had not seen.", rows=rows
            )
        if not self.has_folds:
            return say("The model was checked on {rows} that it had not seen.", rows=rows)
        return sentences(
            say("The model was checked on {rows}, each hidden from it in turn.", rows=rows),
            say("The check also helped to choose the model, so expect a little worse.")
            if folds_chose(found)
            else "",
        )


def _loss(part: HeldOut | None) -> float:
    if part is None:
        return np.nan
    return part.user_scores["loss"].value if "loss" in part.user_scores else np.inf
