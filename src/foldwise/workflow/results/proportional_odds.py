"""Noticing a column whose odds ratio clearly differs from one cutpoint to the next.

One scoring step is taken towards the model in which every cutpoint has its own coefficients. Each
column's are then tested for being equal, much as Brant (1990) does.
"""

import numpy as np

from foldwise.families import Ordinal
from foldwise.fitting.trained import Additive
from foldwise.messages import say
from foldwise.notes import Note, listed
from foldwise.numerics.distributions import chi_square_tail
from foldwise.terms.straight import StraightColumns

_FALSE_ALARMS = 0.001  # for a whole model
_MATTERS = 0.1  # in log odds: how far the coefficients typically lie apart, for one deviation of x
_MOST_PARAMETERS, _FEWEST_EXPECTED = 400, 5.0


def disproportion_notes(model: Additive) -> list[Note]:
    fit, spec, design = model.fit, model.fit.spec, model.catalogue.design
    if not isinstance(family := fit.family, Ordinal):
        return []
    cuts, blocks = family.classes - 1, fit.rows.blocks(spec)
    offered = StraightColumns(spec.straight, spec.layout, spec.fold_map)
    x = np.hstack([offered.values(part) for part in fit.rows.parts])
    y, w = (np.concatenate([getattr(block, name) for block in blocks]) for name in "yw")
    z = (y - fit.rows.errors(spec, fit.b)[0])[:, None]
    w = w * len(w) * fit.observations / fit.rows.count / w.sum()
    chances, slopes = np.maximum(family.mean(z), 1e-12), family.cutpoint_slopes(z)
    # The strongest columns. A rare level could pass the test by a row or two.
    rarer = (x > x.min(axis=1)[:, None]) * w
    is_common = (np.minimum(rarer @ chances, (w - rarer) @ chances) >= _FEWEST_EXPECTED).all(axis=1)
    is_common |= (np.ptp(x, axis=1) > 0) & [len(np.unique(own[:200])) > 2 for own in x]
    strength = abs(fit.b[0, : len(x)]) * x.std(axis=1) * is_common
    tried = np.argsort(-strength)[: min(np.count_nonzero(strength), _MOST_PARAMETERS // cuts - 1)]
    x = np.r_[x[:1], (x[tried] - x[tried].mean(axis=1)[:, None]) / x[tried].std(axis=1)[:, None]]

    own = np.arange(len(y)), y.astype(int)
    gradient = (slopes[own] / chances[own][:, None]).T * w @ x.T
    information = np.zeros((cuts, len(x), cuts, len(x)))
    for k, j in np.argwhere(np.eye(cuts) + np.eye(cuts, k=1)):
        expected = w * (slopes[..., k] * slopes[..., j] / chances).sum(axis=1)
        information[k, :, j] = information[j, :, k] = x * expected @ x.T
    inverse = np.linalg.pinv(information.reshape(gradient.size, -1), 1e-10, hermitian=True)
    steps = (inverse @ gradient.ravel()).reshape(gradient.shape)
    inverse, apart = inverse.reshape(information.shape), np.diff(np.eye(cuts), axis=0)

    terms = np.concatenate([np.pad(term.columns, (0, term.own)) for term in spec.straight])
    columns: list[str] = []
    for at, term in enumerate(terms[tried].tolist(), 1):
        gaps, spread = apart @ steps[:, at], apart @ inverse[:, at, :, at] @ apart.T
        chance = chi_square_tail(float(gaps @ np.linalg.lstsq(spread, gaps)[0]), cuts - 1)
        if chance * len(tried) < _FALSE_ALARMS and steps[:, at].std() > _MATTERS:
            columns += [name for name in design.term_columns[term] if name not in columns]
    message = say(
        "The odds are not proportional for {columns}: the odds ratio differs from one cutpoint to "
        "the next, and the one shown is an average. --task logistic gives each class its own.",
        columns=listed(columns),
    )
    return [Note("proportional_odds", message, tuple(columns))] if columns else []
