"""Separation beside an offset, which can put every row on its own side without any term."""

import numpy as np
import pytest
import statsmodels.api as sm
from samples import fit_once

from foldwise.errors import ConvergenceError

FORMULA = "y ~ x + offset(known)"


def test_an_offset_that_classifies_every_row_is_no_separation():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=40), 1.0 * (rng.random(40) < 0.5)
    known = (2 * y - 1) * rng.uniform(5, 7, 40)
    model = fit_once({"x": x, "y": y, "known": known}, formula=FORMULA).model
    right = sm.GLM(y, sm.add_constant(x), sm.families.Binomial(), offset=known).fit(tol=1e-14)
    assert list(model.coefficients.values()) == pytest.approx(right.params, abs=1e-7)


def test_a_column_that_separates_is_named_beside_an_offset():
    x, known = np.random.default_rng(0).normal(size=(2, 40))
    with pytest.raises(ConvergenceError, match="'x' separates the classes"):
        fit_once({"x": x, "y": 1.0 * (x > 0), "known": known}, formula=FORMULA)
