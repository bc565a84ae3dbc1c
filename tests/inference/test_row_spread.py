import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx

import foldwise
from foldwise.inference import covariance, sandwich


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"counts": "w"}], ids=str)
def test_many_levels_give_the_errors_of_whitened_rows(options, monkeypatch):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {name: np.char.add("v", rng.integers(60, size=2000).astype(str)) for name in "ab"}
    )
    data = data.assign(x=rng.normal(size=2000), w=rng.integers(1, 4, 2000))
    data["c"], data["y"] = rng.choice(list("pq"), 2000), rng.normal(size=2000) * (1 + data.x**2)
    data.loc[0, ["a", "w"]] = "z", 1

    def errors():
        once = {"alpha": 0, "folds": 0, "test_size": 0, "se": "hc3", "no_report": True}
        return foldwise.fit(data, formula="y ~ x * c + a + b", **once, **options).model.std_errors

    monkeypatch.delattr(sandwich.Hc3Kernel, "__call__")
    found = errors()
    monkeypatch.undo()
    monkeypatch.setattr(covariance, "_FEWEST_LEVELS", 10**6)
    expected = errors()
    assert found.pop("a[z]") is expected.pop("a[z]") is None
    assert found == approx(expected, rel=1e-8)
    if not options:
        right = smf.ols("y ~ x * c + a + b", data[1:]).fit(cov_type="HC3")
        assert found["x:c[q]"] == approx(right.bse["x:c[T.q]"])
