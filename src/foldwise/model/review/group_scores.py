"""For each group of rows: its scores, and what was observed there against what was predicted."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from foldwise.metrics.scores import Score, summarise, wilson
from foldwise.metrics.tally import Tally
from foldwise.model.prediction import input_name, outcomes, output_names
from foldwise.model.review.groups import Groups
from foldwise.model.schema import ModelData
from foldwise.numerics.arrays import Additive, Array

FEWEST_ROWS = 20  # for an interval
_WITH_NO_EVENT = 3.689  # the mean count that gives none 2.5% of the time


@dataclass(frozen=True)
class GroupSums(Additive):
    """Over rows. A row's size is 1 or its exposure, and its miss is observed less predicted."""

    tally: Tally
    totals: Array  # (weight, size, observed, predicted; outcomes): Σw times each
    squares: Array  # (1, size², size · miss, miss²; outcomes): Σw² times each, or Σw if counted

    @classmethod
    def of(
        cls,
        model: ModelData,
        tally: Tally,
        z: Array,
        y: Array,
        w: Array,
        exposure: Array,
        *,
        counted: bool,
    ) -> "GroupSums":
        predicted, *chances = outcomes(model, z)
        seen, predicted, size = y[:, None], predicted[:, None], exposure[:, None]
        if chances:
            predicted = np.transpose(chances)
            seen = seen == np.arange(len(model.target.classes))[-len(chances) :]
        elif model.target.quantile:
            seen, predicted = seen < predicted, np.full(seen.shape, model.target.quantile)
        with np.errstate(all="ignore"):  # what overflows is left out
            miss, ones = seen - predicted, np.ones(seen.shape)
            totals = w @ np.array([ones, ones * size, seen, predicted])
            squares = np.array([ones, ones * size**2, size * miss, miss**2])
            return cls(tally, totals, (w if counted else w**2) @ squares)

    @property
    def effective_rows(self) -> float:
        return round(float(self.totals[0, 0] ** 2 / self.squares[0, 0]), 6)


def outcome_suffixes(model: ModelData) -> list[str]:
    """Each of several classes has columns of its own, named as its probability is."""
    return [name.removeprefix("probability") for name in output_names(model)[1:]] or [""]


def group_table(
    model: ModelData,
    groups: Groups,
    sums: Mapping[int, GroupSums],
    overall: Mapping[str, Score],
    *,
    counted: bool,
) -> pl.DataFrame:
    """A line for each group that has rows, with the scores that all rows together have."""
    lines = []
    for _, own in sorted(sums.items()):
        has_intervals = own.effective_rows >= FEWEST_ROWS
        line: dict[str, float | None] = {"weight": own.totals[1, 0]}
        for at, suffix in enumerate(outcome_suffixes(model)):
            observed, predicted = own.totals[2:, at] / own.totals[1, at]
            lower, upper = _bounds(model, own, at) if has_intervals else (None, None)
            line |= {f"observed{suffix}": observed, f"observed_lower{suffix}": lower}
            line |= {f"observed_upper{suffix}": upper, f"predicted{suffix}": predicted}
        scores = summarise(own.tally, counted=counted)
        for name in overall:
            score = scores.get(name, Score(np.nan))
            lower, upper = (score.lower, score.upper) if has_intervals else (None, None)
            line |= {name: score.value, f"{name}_lower": lower, f"{name}_upper": upper}
        lines.append([v if v is not None and np.isfinite(v) else None for v in line.values()])
    table = pl.DataFrame(lines, dict.fromkeys(line, pl.Float64), orient="row")
    table.insert_column(0, pl.Series("rows", [int(sums[at].tally.rows) for at in sorted(sums)]))
    names = [groups.names[at] for at in sorted(sums)]
    return table.insert_column(
        0, pl.Series(input_name(groups.column, table.columns), names, pl.String)
    )


@np.errstate(all="ignore")
def _bounds(model: ModelData, sums: GroupSums, at: int) -> tuple[float | None, ...]:
    """A 95% interval for the true mean of these rows. What the model explains does not widen it."""
    from foldwise.numerics.distributions import critical_value  # predicting needs no SciPy

    weight, size, seen, predicted = sums.totals[:, at]
    ones, sizes, crossed, misses = sums.squares[:, at]
    rows, mean, gap = sums.effective_rows, seen / size, (seen - predicted) / size
    if model.target.classes or model.target.quantile:
        return wilson(mean, rows, critical_value(0.95, None))
    variance = max(misses - 2 * gap * crossed + gap**2 * sizes, 0) / size**2 * rows / (rows - 1)
    critical = critical_value(0.95, rows - 1)
    reaches = critical * np.sqrt(variance) * np.array([-1, 1])
    if not model.family.has_deviance:
        return tuple(mean + reaches)
    if model.family.distribution.link.name == "logit":
        is_inside = variance > 0 and 0 < mean < 1
        return wilson(mean, mean * (1 - mean) / variance if is_inside else rows, critical)
    if mean > 0:
        return tuple(mean * np.exp(reaches / mean))
    is_count = model.task in ("poisson", "negbin")
    return (0.0, _WITH_NO_EVENT * ones / weight / size) if is_count else (None, None)
