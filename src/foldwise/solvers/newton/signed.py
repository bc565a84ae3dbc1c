"""A slower way to keep signs, for terms so nearly equal that a bounded Newton step stalls.

This is Lawson and Hanson's method. Terms with a sign start at zero and are released one at a time,
and each set of released terms is fitted as if it had no signs. A term that repeats those in use
stays at zero, so every fit is as well posed as one without signs.
"""

import numpy as np

from foldwise.engine.costs import RowCost
from foldwise.engine.identification import Identifier
from foldwise.engine.training_set import Stack
from foldwise.penalties.signs import allowed_pull, held_at_zero, within_signs
from foldwise.solvers.newton.loop import newton
from foldwise.solvers.solution import Solution, Status

_FITS_PER_SIGN = 10


def release_in_turn(
    cost: RowCost, identifier: Identifier, model: Stack, tolerance: float
) -> Solution:
    """For a stack of one model, with one output and no L1 penalty."""
    train, signs = cost.trains[model.train[0]], model.penalty.signs
    [free], [unpenalised], b = model.free, model.unpenalised, train.null_model()
    used, refused, term = free & (signs == 0), np.zeros(len(b), bool), None

    def is_independent(term: int) -> bool:
        terms = used.copy()
        terms[term] = True
        found = identifier.identify(train, terms & unpenalised)
        return found is None or not found.rank.relations

    for _ in range(_FITS_PER_SIGN * np.count_nonzero(signs)):
        unsigned = Stack(model.train, model.penalty.without_signs(), used[None].copy())
        fitted = newton(cost, unsigned, b[None], None, tolerance)
        if fitted.status[0] == Status.OUT_OF_ITERATIONS:
            break
        [goal] = fitted.b
        if len(crossing := np.flatnonzero(goal * signs < 0)):  # go as far as the first bound
            shares = b[crossing] / (b - goal)[crossing]
            b = within_signs(b + shares.min() * (goal - b), signs)
            first = crossing[shares.argmin()]
            # One that turns back as soon as it is released was pulled by rounding alone.
            b[first], refused[first] = 0, shares.min() == 0
            used &= ~held_at_zero(b, signs)
            continue
        b = goal
        if term is not None and used[term]:  # the fit has moved on, so every pull is new
            refused[:] = False
        [gradient] = cost.evaluate(fitted.b, model).gradient
        pull = allowed_pull(gradient, signs) / train.gradient_scale * (free & ~used & ~refused)
        waiting = np.argsort(-pull)[: np.count_nonzero(pull > tolerance)]
        term = next(filter(is_independent, waiting), None)
        if term is None or not fitted.converged[0]:
            return fitted
        used[term] = True
    return Solution.pending(b[None])
