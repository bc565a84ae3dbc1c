"""Average marginal effects: what each column does to the prediction, in the target's units.

    a number:   the mean over rows of ∂μ/∂x
    two values: the mean over rows of μ(at the greater) − μ(at the lesser)
    a level:    the mean over rows of μ(at that level) − μ(at the baseline)

All are sums of predictions μ on changed rows, so their errors follow by the delta method.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from foldwise.columns.inputs import LabelInput, shown
from foldwise.messages import say
from foldwise.model.coefficients import check_level
from foldwise.model.evaluator import source_kinds
from foldwise.model.interpreting.averaging import OUTPUTS, Predicted, Sum, averages, sum_rows
from foldwise.model.interpreting.changes import ChangedRows, sloped_columns, two_values
from foldwise.model.interpreting.grids import as_shown
from foldwise.model.prediction import input_name
from foldwise.model.schema import ModelData
from foldwise.notes import Note, listed
from foldwise.numerics.arrays import Array
from foldwise.reading import RawTable

Subject = str | tuple[int, int]  # a column of numbers, or a label input and one of its levels


def marginal_effects(
    model: ModelData,
    raw: RawTable,
    weights: str | None = None,
    counts: str | None = None,
    level: float = 0.95,
    by: str | None = None,
) -> tuple[pl.DataFrame, list[Note]]:
    """[class], term, [by], effect, std_error, lower and upper; and notices. Null is not known."""
    check_level(level)
    model = model.without_shrinkage()
    kinds, numbers = source_kinds(model), sloped_columns(model)
    stepped = [name for name in numbers if model.is_banded and not two_values(model, name)]
    numbers = [name for name in numbers if name not in stepped]
    groups, notices = sum_rows(model, raw, partial(_effects, model, numbers), weights, counts, by)
    if stepped:
        message = say(
            "A banded number has no slope, so for {names} see `foldwise means`.",
            names=listed(stepped, 12),
        )
        notices.append(Note("bands", message, tuple(stepped)))
    for name in numbers:
        if (pair := two_values(model, name)) and not np.isclose(pair[1] - pair[0], 1):
            low, high = (shown(value, is_date=kinds.get(name) == "date") for value in pair)
            message = say(
                "'{name}' has two values, so its effect is the change from {low} to {high}.",
                name=name,
                low=low,
                high=high,
            )
            notices.append(Note("two_values", message, (name,)))
        if any(name in own and np.isnan(own[name].effect).any() for own in groups.values()):
            message = say(
                "'{name}' has no average slope: a row lies at the edge of its transform.", name=name
            )
            notices.append(Note("extreme", message, (name,)))
    tables = []
    for value, total in groups.items():
        sums = {key: own for key, own in total.items() if own.inputs}
        names = [pl.Series("term", [_name(model, subject) for subject in sums], pl.String)]
        if by is not None:
            cells = pl.Series(input_name(by, {"term", "effect", *OUTPUTS}), [value] * len(sums))
            names.append(as_shown(cells, is_date=kinds.get(by) == "date"))
        known = np.array(list(_what_is_known(model, sums)), bool).reshape(-1, 2).T
        tables.append(averages(model, names, "effect", list(sums.values()), level, *known))
    return pl.concat(tables, how="vertical_relaxed"), notices


def _effects(
    model: ModelData, numbers: list[str], changes: ChangedRows, predicted: Predicted, w: Array
) -> Iterator[tuple[Subject, Sum]]:
    for name in numbers:
        if (found := changes.around(name)) is None:
            means, gradient = predicted(changes.rows, set(), w)
            every = frozenset(range(len(model.inputs)))
            yield name, Sum(w.sum(), means[0] * np.nan, gradient * np.nan, every)
            continue
        above, below, apart, changed = found
        has_value = apart > 0
        v = w * has_value / np.where(has_value, apart, 1)
        (high, rising), (low, falling) = (predicted(rows, changed, v) for rows in (above, below))
        yield name, Sum(w[has_value].sum(), v @ (high - low), rising - falling, frozenset(changed))
    for position, entry in enumerate(model.features):
        if isinstance(entry, LabelInput):
            low, falling = predicted(*changes.at_level(position, 0), w)
            for level in range(1, len(entry.levels)):
                high, rising = predicted(*changes.at_level(position, level), w)
                own = Sum(w.sum(), w @ (high - low), rising - falling, frozenset([position]))
                yield (position, level), own


def _name(model: ModelData, subject: Subject) -> str:
    if isinstance(subject, str):
        return subject
    entry = model.inputs[subject[0]]
    assert isinstance(entry, LabelInput)
    return f"{entry.name}[{entry.level_name(subject[1])}]"


def _what_is_known(model: ModelData, sums: dict[Subject, Sum]) -> Iterator[tuple[bool, bool]]:
    """Whether each has an effect, and an error: not where the coefficient table lacks them."""
    terms: dict[tuple[int, int | None], list[int]] = {}
    for position, term in enumerate(model.terms):
        for factor in term.factors:
            if factor.kind != "missing":
                level = factor.index if factor.kind == "level" else None
                terms.setdefault((factor.input, level), []).append(position)
    for subject, own in sums.items():
        level = None if isinstance(subject, str) else subject[1]
        moved = [model.terms[j] for i in own.inputs for j in terms.get((i, level), [])]
        kept = [term for term in moved if None not in term.coefficient]
        has_effect = bool(kept or not moved)
        yield has_effect, has_effect and all(t.at_bound or None not in t.std_error for t in kept)
