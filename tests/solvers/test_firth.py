"""Firth's fit on columns whose cross-products have lost most of their digits."""

import numpy as np
import pytest
from pytest import approx

import foldwise


@pytest.mark.parametrize("gap", [1e-5, 2e-7])
@pytest.mark.parametrize("classes", [2, 3])
def test_nearly_equal_columns_predict_as_their_difference_does(gap, classes):
    """Jeffreys's prior does not depend on how the columns are combined."""
    rng = np.random.default_rng(0)
    a, apart, noise = rng.normal(size=(3, 150))
    y = np.array(list("pqr"))[np.digitize(a + noise, [0, 1][: classes - 1])]
    found = []
    for b in (a + gap * apart, apart):
        table = {"a": a, "b": b, "y": y}
        model = foldwise.fit(table, "y", firth=True, folds=0, test_size=0).model
        found.append(model.predict_table(table).drop("prediction").to_numpy())
    assert found[0] == approx(found[1], abs=1e-6)
