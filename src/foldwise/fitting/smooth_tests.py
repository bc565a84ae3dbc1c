"""The test that a curve or a pair has no effect at all (Wood 2013).

Its values f on the rows have the covariance V, most of whose directions the penalty has pressed
towards 0. So fᵀV⁻f counts only the r strongest, for r the term's effective degrees of freedom.
"""

import numpy as np

from foldwise.fitting.fit import Fit
from foldwise.model.interpreting.whole_terms import TermTest
from foldwise.numerics.arrays import Array
from foldwise.numerics.distributions import chi_square_tail, f_tail


def degrees_of_freedom(fit: Fit, inputs: tuple[int, ...]) -> float:
    """Of all the terms of just these inputs, as the trace of 2F − F² for the smoother matrix F."""
    spans = [fit.spec.spans[term.key] for term in fit.spec.terms if term.inputs == inputs]
    own = np.concatenate([np.arange(s.start, s.stop) for s in spans if s.start < fit.spec.border])
    ridge, outputs = fit.ridge[: fit.spec.border], len(fit.b)
    shrunk = (ridge[own] @ np.square(f.root[:, own].T @ f.root) @ ridge for f in fit.factors)
    return float(len(own) - sum(shrunk) / outputs) * max(outputs - 1, 1)


def whole_test(values: Array, root: Array, rank: float, df: float | None) -> TermTest | None:
    """`values` and the rows of their covariance's `root` are weighted by the roots of the rows'
    shares."""
    vectors, sizes, _ = np.linalg.svd(root, full_matrices=False)
    count = np.count_nonzero(sizes > 1e-7 * sizes.max(initial=0))
    if not count:
        return None
    scores, rank = values @ vectors[:, :count] / sizes[:count], float(np.clip(rank, 1, count))
    whole, rest = int(rank), rank % 1
    statistics = np.full(2, np.square(scores[:whole]).sum())
    if rest:  # the two last directions are blended, and their signs are arbitrary
        twist = 2 * np.sqrt(rest * (1 - rest) / 2) * scores[whole - 1] * scores[whole]
        statistics += rest * scores[whole] ** 2 + np.array([twist, -twist])
    if df is None:
        p_values = [chi_square_tail(own, rank) for own in statistics]
    else:
        p_values = [f_tail(own / rank, rank, df) for own in statistics]
    statistic = statistics.mean() / (1 if df is None else rank)
    return TermTest(float(statistic), round(rank, 3), float(np.mean(p_values)))
