"""Random intercepts: their standard deviations by restricted likelihood (REML)."""

from collections.abc import Iterable
from functools import cached_property, partial

import numpy as np

from foldwise.engine.rows.blocks import Block
from foldwise.fitting.fit import Effort, Fit
from foldwise.fitting.quadratic import Information
from foldwise.fitting.wide import Wide
from foldwise.numerics.arrays import Array
from foldwise.numerics.inverse_root import inverse_root
from foldwise.terms.levels import RandomIntercept

MOST_CROSSED = 4000  # levels beside those of the longest label; they take a square matrix
_EFFORT, _MOST_RENEWALS, _SETTLED = Effort(updates=200, settled=1e-7), 20, 1e-3


class MixedFit(Fit):
    """A class says much of its school, so links between long labels cannot be left out here."""

    @cached_property
    def freedom(self) -> Array:
        if len(self.spec.long) < 2 or self.spec.texts:
            return super().freedom
        [information], [factor], border = self.information, self.factors, self.spec.border
        own = _level_variances(information, factor.weights, self.spec.long[0].width)
        variances = factor.variances + np.pad(own - factor.inverse, (border, 0))
        return np.asarray(np.clip(1 - variances * self.ridge, 0, None))


def _level_variances(information: Information, weights: Array, longest: int) -> Array:
    """The diagonal of the inverse of the levels' own block, with the longest label eliminated."""
    assert not isinstance(information.links, int | Wide)
    links = (information.links + information.links.T).tocsr()
    first, between = weights[:longest], links[:longest, longest:]
    across = between.multiply(1 / first[:, None]).tocsr()
    schur = (links[longest:, longest:] - between.T @ across).toarray() + np.diag(weights[longest:])
    root = inverse_root(schur)
    through = np.concatenate(
        [np.square(across[at : at + 1000] @ root.T).sum(axis=1) for at in range(0, longest, 1000)]
    )
    return np.concatenate([1 / first + through, np.square(root).sum(axis=0)])


def settled(start: Fit) -> Fit:
    """Under a link the rows' weights move with the effects, so they are renewed until all rest."""
    fit: Fit = MixedFit(**{name: getattr(start, name) for name in Fit.__dataclass_fields__})
    for _ in range(_MOST_RENEWALS):
        before, fit = group_sds(fit), fit.renewed().learn(_EFFORT)
        if np.allclose(before, group_sds(fit), _SETTLED, _SETTLED * fit.spec.margin_unit / 10):
            break
    return fit


def group_sds(fit: Fit) -> list[float]:
    """On the scale of the link, in the formula's order."""
    each = zip(fit.spec.terms, fit.sizes[0].tolist(), strict=True)
    sizes = {term.label: size for term, size in each if isinstance(term, RandomIntercept)}
    # A variance that heads for 0 never quite arrives.
    return [
        float(fit.spec.margin_unit * sizes[at] ** 0.5 * (sizes[at] > 1e-7 * fit.dispersion))
        for at in sorted(sizes)
    ]


def group_shares(fit: Fit) -> Array:
    """Each group's share of the rows' weight, label by label."""
    terms = [term for term in fit.spec.long if isinstance(term, RandomIntercept)]
    if not (count := sum(term.width for term in terms)):
        return np.zeros(0)
    return fit.rows.table.cells(fit.rows.mix).reduce(partial(_weights, count)) / fit.rows.weight


def _weights(count: int, blocks: Iterable[Block]) -> Array:
    sums = np.zeros(count)
    for block in blocks:
        assert block.absorbed is not None
        for codes in block.absorbed.T:
            sums += np.bincount(codes, block.w, count)
    return sums
