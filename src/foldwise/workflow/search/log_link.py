"""A log link as one more candidate of the open linear model.

Prices and durations are often products of their causes, which a sum needs many pairs to follow. The
candidate is fitted with Poisson's variance, and judged by its squared error.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from foldwise.engine.rows.blocks import Block
from foldwise.families import LogLinear, Poisson
from foldwise.fitting.catalogue import Catalogue
from foldwise.fitting.fit import Fit
from foldwise.numerics.arrays import Array
from foldwise.options import Options
from foldwise.workflow.search.residuals import Residuals
from foldwise.workflow.search.splits import Split

_LEAST_BEND = 0.005  # the share of the squared errors that must bend upwards with the prediction
_FEW_NEGATIVE = 0.01  # of the training targets, as refunds among sales
_LEAST_GAIN = 0.02  # of the folds' loss
_ROOM = 2.0  # a prediction may be this many times the largest training target
_FIRST_SHARE = 0.6  # of the additive model's effects, as shares of the mean, to start from


def is_open(options: Options, training: Split) -> bool:
    """Not with a trend, whose growth would compound without end."""
    train = training.straight.train
    is_searched = (
        options.most_shapes == "pairs" and options.link is None and options.se != "classical"
    )
    if not (is_searched and train.family.is_quadratic) or training.catalogue.trends:
        return False
    y = training.catalogue.table.sample.block.y
    return bool(np.mean(y < 0) <= _FEW_NEGATIVE and train.target_means[0] + train.family.shift > 0)


def errors_are_convex(fit: Fit) -> bool:
    """Where effects multiply, a sum predicts too little at both ends (Pregibon's test of a
    link)."""
    parts = Residuals(fit).parts
    w = np.concatenate([part.curvatures[0] for part in parts], dtype=float)
    errors = -np.concatenate([part.slopes[0] for part in parts]) / w
    y = np.concatenate([part.readings.block.y for part in parts])
    z = (y - np.average(y, weights=w)) / fit.spec.margin_unit - errors
    powers = np.vander(z, 3) * np.sqrt(w)[:, None]
    found = np.linalg.lstsq(powers, errors * np.sqrt(w))[0]
    return bool(found[0] > 0 and np.square(powers @ found).sum() > _LEAST_BEND * (w @ errors**2))


def _highest(blocks: Iterable[Block]) -> list[float]:
    return [float(block.y.max()) for block in blocks]


def family_for(training: Split) -> LogLinear:
    """With a ceiling, as a far value in a new row would otherwise be exponentiated."""
    highest = max(training.catalogue.table.source.reduce(_highest))
    return LogLinear(
        ceiling=float(f"{_ROOM * highest:.2g}"), centre=training.straight.train.family.shift
    )


def start(additive: Fit, catalogue: Catalogue) -> Fit:
    spec = catalogue.spec(additive.spec.terms, Poisson())
    scale = additive.spec.margin_unit / spec.loss_unit
    scale = min(scale, 1.0)
    b = additive.b * scale * _FIRST_SHARE
    b[:, 0] = np.log(spec.loss_unit)
    sizes, effects = additive.sizes * scale**2, 0 * additive.design_effects
    return replace(additive, spec=spec, b=b, sizes=sizes, design_effects=effects, local=None)


def wins(additive: Array, multiplied: Array, weights: Sequence[float]) -> bool:
    """From each fold's loss. It must be lower in most folds, so that no few rows decide."""
    is_lower = weights @ multiplied < (1 - _LEAST_GAIN) * (weights @ additive)
    return bool(is_lower and np.mean(multiplied < additive) > 0.5)
