"""Fixed effects that are fitted together with the terms: their start, and those of all levels."""

from dataclasses import replace

import numpy as np

from foldwise.engine.absorbing.matching import completed_effects, first_effects
from foldwise.engine.absorbing.within import Within
from foldwise.engine.places.source import View
from foldwise.engine.problem import Problem
from foldwise.engine.training_set import TrainingSet
from foldwise.fitting.fit import Fit
from foldwise.fitting.tables import ByCell, tabulate
from foldwise.numerics.arrays import Array
from foldwise.terms.levels import FixedEffect


def at_level_means(start: Fit) -> Fit:
    spec, rows, b = start.spec, start.rows, start.b.copy()
    b[0, 0] = 0  # the effects hold the constant
    terms = sorted((t for t in spec.long if isinstance(t, FixedEffect)), key=lambda t: t.label)
    effects = first_effects(rows.table.cells(rows.mix), spec.family, [t.span for t in terms])
    for term in terms:
        b[0, spec.spans[term.key]] = effects[term.span] / spec.margin_unit
    return replace(start, b=b)


def every_effect(fit: Fit, problem: Problem, train: TrainingSet) -> tuple[Array, float]:
    """Of each level that has training rows, whether or not the fit used them; and the intercept."""
    assert isinstance(problem, Within)
    tables = tabulate(fit, fit.b.T * fit.spec.margin_unit)
    fitted, tables.fixed_effects = tables.fixed_effects, None
    assert fitted is not None
    cells = ByCell(dict.fromkeys(np.flatnonzero(train.mix).tolist(), tables))
    effects, constant = completed_effects(
        View(problem.every_row.source, cells),
        fit.spec.family,
        problem.spans,
        train.on_shared_columns(problem.layout, tables.straight[:, 0]),
        fitted[:, 0],
        problem.sums.sums[0] > 0,
    )
    return effects, tables.straight[0, 0] + constant
