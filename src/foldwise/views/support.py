"""Whether a model's own intervals support a claim about one of its effects.

An effect is clear where its 95% interval leaves out zero. One with no interval is never clear.
"""

import math

import numpy as np

from foldwise.columns.inputs import LabelInput
from foldwise.inference.importance import Inputs, Parts
from foldwise.model.schema import ModelData, Term
from foldwise.numerics.distributions import critical_value

_CHANCE = 0.05
MUCH_INFLATION = 5.0  # the other columns then explain four fifths of a column's variance


def critical(model: ModelData, comparisons: int = 1) -> float:
    """How many errors make a difference clear, if it is the largest of several (Bonferroni)."""
    return float(critical_value(1 - _CHANCE / comparisons, model.inference.degrees_of_freedom))


def is_clear(model: ModelData, term: Term, margin: int) -> bool:
    error = term.std_error[margin]
    return error is not None and abs(term.coefficient[margin] or 0) > critical(model) * error


def lone_slope(parts: Parts, inputs: Inputs) -> Term | None:
    """The straight term of a number that has no other, but for one that marks missing cells."""
    others = len(parts.groups.get(inputs, [])) - 1 - bool(parts.term(inputs, "missing", 0))
    return None if others or inputs in parts.bent else parts.term(inputs, "power", 1)


def is_in_product(parts: Parts, position: int) -> bool:
    return any(position in inputs for inputs in (*parts.groups, *parts.shapes) if inputs[1:])


def is_doubtful(parts: Parts, inputs: Inputs) -> bool:
    """Whether a lone slope or a category has intervals, and they allow that it does nothing."""
    model = parts.model
    if inputs[1:] or is_in_product(parts, inputs[0]):
        return False
    if isinstance(model.inputs[inputs[0]], LabelInput):
        return levels_differ(parts, inputs[0]) is False
    slope, gap = lone_slope(parts, inputs), parts.term(inputs, "missing", 0)
    if slope is None or None in slope.std_error:
        return False
    if any(is_clear(model, t, m) for t in (slope, gap) if t for m in range(model.margins)):
        return False
    # Two classes may differ from each other, though neither clearly does from the first.
    places = [(model.terms.index(slope), margin) for margin in range(model.margins)]
    return not _some_two_differ(parts, places, critical(model))


def levels_differ(parts: Parts, position: int) -> bool | None:
    """Whether some two levels of a category clearly differ. None if they have no intervals."""
    model, entry = parts.model, parts.model.inputs[position]
    assert isinstance(entry, LabelInput)
    if (test := model.inference.term_tests.get(entry.name)) and test.p_value is not None:
        return test.p_value < _CHANCE
    own = [int(j) for group in parts.groups.get((position,), []) for j in group.terms]
    terms, margins = [model.terms[j] for j in own], range(model.margins)
    if not any(error for term in terms for error in term.std_error):
        return None
    reach = critical(model, model.margins * max(1, math.comb(len(entry.levels), 2)))
    return any(
        abs(term.coefficient[m] or 0) > reach * (term.std_error[m] or math.inf)
        for term in terms
        for m in margins
    ) or any(_some_two_differ(parts, [(j, m) for j in own], reach) for m in margins)


def _some_two_differ(parts: Parts, places: list[tuple[int, int]], reach: float) -> bool:
    """Of the weights at these (term, margin) places, by `reach` errors of their difference."""
    model = parts.model
    if not model.inference.covariance_root:
        return False
    noise = np.array([parts.evaluator.root[margin, term] for term, margin in places])
    weights = np.array([model.terms[term].weight[margin] for term, margin in places])
    covariance = noise @ noise.T
    variances = covariance.diagonal()[:, None] + covariance.diagonal() - 2 * covariance
    return bool((np.abs(weights[:, None] - weights) > reach * np.sqrt(np.abs(variances))).any())


def is_inflated(parts: Parts, position: int) -> bool:
    """Whether other columns all but determine a number, by its straight term's variance inflation.

    A column's own powers and products inflate it too, so then it shows nothing. Nor does it
    where a column that tells the same was left out.
    """
    name = parts.model.inputs[position].column
    if any(name in (own.column, own.told_by) for own in parts.model.left_out):
        return False
    slope = parts.term((position,), "power", 1)
    factors = (
        factor
        for inputs, groups in parts.groups.items()
        if position in inputs
        for group in groups
        for factor in group.numeric
        if inputs[1:] or (factor.kind, factor.index) not in (("power", 1), ("missing", 0))
    )
    return slope is not None and (slope.vif or 0) >= MUCH_INFLATION and not any(factors)
