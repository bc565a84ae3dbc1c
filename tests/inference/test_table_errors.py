"""Standard errors where a row is a whole cell of a table of counts or trials."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx

import foldwise

ONCE = {"alpha": 0, "folds": 0, "test_size": 0}
POISSON, BINOMIAL = sm.families.Poisson, sm.families.Binomial


def grid(rows, columns):
    a, b = np.divmod(np.arange(rows * columns), columns)
    return pd.DataFrame({"a": [f"a{i:03}" for i in a], "b": [f"b{j}" for j in b]})


def fit(data, formula, **options):
    return foldwise.fit(data, formula=formula, **ONCE | options).model


def ratios(model, errors):
    return np.array([model.std_errors[name.replace("[T.", "[")] / e for name, e in errors.items()])


def test_a_table_that_fits_has_about_the_errors_of_glm():
    cells = grid(2, 2).assign(n=[610, 395, 28, 21], sent=[900, 800, 50, 60])
    counts = fit(cells, "n ~ a + b", task="poisson")
    right = smf.glm("n ~ a + b", cells, family=POISSON()).fit(tol=1e-12)
    trials = fit(cells, "n ~ a + b", trials="sent")
    of_trials = smf.glm("n + I(sent - n) ~ a + b", cells, family=BINOMIAL()).fit(tol=1e-12)
    for model, errors in [(counts, right.bse), (trials, of_trials.bse)]:
        assert ratios(model, errors) == approx(1.05, abs=0.051)
        assert model.inference.degrees_of_freedom is None


def test_a_saturated_table_has_woolfs_error():
    cells = grid(2, 2).assign(n=[31, 12, 9, 44])
    model = fit(cells, "n ~ a * b", task="poisson")
    assert model.std_errors["a[a001]:b[b1]"] == approx(np.sqrt((1 / cells.n).sum()))
    assert fit(cells.assign(n=cells.n / 7), "n ~ a * b", task="poisson").inference.method == "none"


@pytest.mark.parametrize("rows", [30, 31, 130])
def test_the_sandwich_on_both_sides_of_few_rows_and_with_a_long_label(rows):
    """Counts that vary less than Poisson's are believed only with 30 rows to spare."""
    cells = grid(rows, 2).assign(n=np.random.default_rng(0).binomial(40, 0.8, 2 * rows))
    right = smf.glm("n ~ a + b", cells, family=POISSON()).fit(tol=1e-12)
    leverage, dispersion = right.get_hat_matrix_diag(), right.pearson_chi2 / right.df_resid
    variance = (1 + leverage) * (cells.n - right.mu) ** 2 + leverage * dispersion * right.mu
    pulls = right.model.exog @ right.cov_params().to_numpy()
    errors = pd.Series(np.sqrt(variance @ pulls**2), right.bse.index)
    found = ratios(fit(cells, "n ~ a + b", task="poisson"), errors if rows > 30 else right.bse)
    assert found == approx(1, rel=1e-5 if rows > 30 else 0.1)


def test_intervals_cover_in_a_small_overdispersed_table():
    rng, cells, covered = np.random.default_rng(0), grid(3, 4), []
    for _ in range(40):
        rows = cells.assign(n=rng.poisson(rng.gamma(5, 10, 12)))
        table = fit(rows, "n ~ a + b", task="poisson").coefficient_table()[1:]
        covered.append(((table["lower"] < 0) & (table["upper"] > 0)).mean())
    assert 0.9 < np.mean(covered) < 0.995


@pytest.mark.parametrize(("task", "family"), [("logistic", BINOMIAL), ("poisson", POISSON)])
def test_classical_errors_of_a_rate_weighted_by_its_size(task, family):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=50), "size": rng.integers(50, 500, 50)})
    data["rate"] = rng.binomial(data["size"], 1 / (1 + np.exp(2 - data.x))) / data["size"]
    right = smf.glm("rate ~ x", data, family=family(), var_weights=data["size"]).fit(tol=1e-12)
    model = fit(data, "rate ~ x", task=task, weights="size", se="classical")
    assert ratios(model, right.bse) == approx(np.sqrt(right.pearson_chi2 / 48), rel=1e-5)
    assert model.inference.degrees_of_freedom == 48
