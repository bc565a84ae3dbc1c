"""`--cluster`, against fixest 0.14.2 and sandwich, and against sandwiches written out in full.

The real table is Grunfeld's (1958) investment panel of 11 firms and 20 years, from statsmodels.
"""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import fit, fit_once, flat
from statsmodels.datasets import grunfeld

import foldwise

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.DataWarning")

STRAIGHT, LOGS = "invest ~ value + capital", "~ log(value) + log(capital)"
MODELS = {
    "linear": {"formula": STRAIGHT},
    "weighted": {"formula": STRAIGHT, "weights": "value"},
    "firm effects": {"formula": f"{STRAIGHT} | firm"},
    "both effects": {"formula": f"{STRAIGHT} | firm + year"},
    "gamma": {"formula": f"invest {LOGS}", "task": "gamma"},
    "poisson": {"formula": f"count {LOGS}", "task": "poisson"},
    "logistic": {"formula": f"high {LOGS}"},
}
# se(feols(...)) or se(feglm(...)); the last two families with ssc(K.adj = FALSE), as in vcovCL.
RECORDED = {
    ("year", "linear"): (0.007848092, 0.03869687),
    ("year", "weighted"): (0.008321619, 0.04046088),
    ("year", "firm effects"): (0.01731662, 0.0322635),
    ("year", "both effects"): (0.01886382, 0.04962771),
    ("year", "poisson"): (0.02923568, 0.05474991),
    ("firm,year", "linear"): (0.01662864, 0.07907749),
    ("firm,year", "firm effects"): (0.01164151, 0.04335996),
    ("firm,year", "both effects"): (0.01134758, 0.04353711),
    ("firm,year", "gamma"): (0.1031128, 0.09354256),
    ("firm,year", "poisson"): (0.06444346, 0.0452609),
    ("firm,year", "logistic"): (0.3454525, 0.4164812),
    ("firm,era", "linear"): (0.01769958, 0.07739713),  # several rows for each pair
    ("firm,era", "both effects"): (0.01216974, 0.04482385),
    ("firm,era", "poisson"): (0.0598183, 0.04355098),
}


@pytest.fixture(scope="module")
def firms():
    data = grunfeld.load_pandas().data
    high = 1 * (data.invest > 0.12 * data.value)
    return data.assign(count=data.invest.round(), high=high, era=data.year // 3)


@pytest.fixture(scope="module")
def panel():
    rng, rows = np.random.default_rng(0), 900
    firm, year, z = rng.integers(40, size=rows), rng.integers(15, size=rows), rng.normal(size=rows)
    x, noise = (
        rng.normal(size=40)[firm] + rng.normal(size=15)[year] + rng.normal(size=rows)
        for _ in range(2)
    )
    y = x + 2 * np.sin(2 * z) + noise
    return pl.DataFrame({"firm": [f"f{n}" for n in firm], "year": year, "x": x, "z": z, "y": y})


def errors(result):
    return flat(result.model.std_errors)


def spread(scores, *columns):
    cluster = np.unique(np.column_stack(columns).astype(str), axis=0, return_inverse=True)[1]
    sums = np.zeros((cluster.max() + 1, scores.shape[1]))
    np.add.at(sums, cluster.ravel(), scores)
    return sums.T @ sums


@pytest.mark.parametrize(("cluster", "model"), RECORDED)
def test_errors_are_those_of_r(firms, cluster, model):
    found = fit_once(firms, cluster=cluster, **MODELS[model])
    assert errors(found)[-2:] == approx(RECORDED[cluster, model], rel=5e-5)
    assert "negative" not in found.model.inference.explanation


def test_tests_take_their_degrees_of_freedom_from_the_fewer_clusters(firms):
    model = fit_once(firms, formula=STRAIGHT, cluster="year,firm").model
    assert model.inference.degrees_of_freedom == 10
    assert model.coefficient_table()["p_value"].to_list() == approx(
        [4.9951992e-02, 4.2573599e-05, 1.6467049e-02], rel=1e-5
    )


def test_negative_variances_are_raised_to_zero_whatever_the_units(panel):
    table = panel.with_columns(a=pl.int_range(900) % 3, b=pl.int_range(900) // 300)
    x, y = np.c_[np.ones(900), table["x", "z"]], table["y"].to_numpy()
    q, r = np.linalg.qr(x)
    scores, a, b = q * (y - q @ (q.T @ y))[:, None], table["a"], table["b"]
    values, vectors = np.linalg.eigh(spread(scores, a) + spread(scores, b) - spread(scores, a, b))
    assert values[0] < 0
    root = np.linalg.solve(r, vectors * np.sqrt(values.clip(0) * 3 / 2 * 899 / 897))
    for unit in (1, 1000):
        found = fit_once(table.with_columns(pl.col("z") / unit), formula="y~x+z", cluster="a,b")
        assert errors(found) == approx(np.linalg.norm(root, axis=1) * [1, 1, unit])
        assert "negative variance" in found.model.inference.explanation


def test_random_intercepts_take_the_sandwich_of_generalised_least_squares(panel):
    found = fit_once(panel, formula="y ~ x + (1 | firm)", cluster="firm")
    firm, inference = panel["firm"].to_numpy(), found.model.inference
    ratio = (inference.group_sd["firm"] / inference.residual_sd) ** 2
    x, y = np.c_[np.ones(900), panel["x"]], panel["y"].to_numpy()
    weighed = np.linalg.solve(np.eye(900) + ratio * (firm[:, None] == firm), x)
    bread = np.linalg.inv(weighed.T @ x)
    middle = spread(weighed * (y - x @ bread @ weighed.T @ y)[:, None], firm) * 40 / 39
    assert errors(found) == approx(np.sqrt(np.diag(bread @ middle @ bread)), rel=0.005)


@pytest.mark.parametrize("formula", ["y ~ x + s(z)", "y ~ x + s(z) | year", "I(y > 0) ~ x + s(z)"])
def test_one_way_is_what_the_group_gives(panel, formula):
    grouped = fit_once(panel, formula=formula, group="firm", se="cluster")
    assert errors(fit_once(panel, formula=formula, cluster="firm")) == approx(
        errors(grouped),
        rel=0.01,  # groups also change the smoothness a little
    )


def test_the_constant_beside_fixed_effects_has_no_say_in_the_errors_of_a_curved_model(firms):
    # A curve in noise comes out straight, which leaves the model of fixest.
    rng = np.random.default_rng(0)
    table, options = firms.assign(z=rng.normal(size=220)), {"cluster": "firm,year"}
    curved = fit_once(table, formula=f"{STRAIGHT} + s(z) | firm", **options)
    straight = fit_once(table, formula=f"{STRAIGHT} + z | firm", **options)
    assert errors(curved) == approx(errors(straight), rel=0.02)


def test_a_way_within_the_other_adds_nothing(panel):
    table = panel.with_columns(
        industry=pl.col("firm").str.slice(-1),
        y=np.array(list("abc"))[np.digitize(panel["y"], [-1, 1])],
    )
    one, two = (
        fit_once(table, formula="y ~ x + z", cluster=ways) for ways in ("industry", "firm,industry")
    )
    assert errors(two) == approx(errors(one))


def test_counts_are_repeated_rows_and_their_order_is_nothing(panel):
    table = panel.with_columns(n=1 + pl.int_range(900) % 3)
    repeated = table[np.random.default_rng(1).permutation(np.repeat(range(900), table["n"]))]
    options = {"formula": "y ~ x + z | firm", "cluster": "firm,year"}
    assert errors(fit_once(table, counts="n", **options)) == approx(
        errors(fit_once(repeated, **options))
    )


def test_the_open_model_keeps_its_splits_and_says_how_it_was_clustered(panel, tmp_path):
    plain = fit(panel.drop("firm", "year"))
    found = foldwise.fit(panel, "y", cluster=["firm", "year"])
    assert found.splits.table().equals(plain.splits.table())
    assert found.model.coefficients == approx(plain.model.coefficients)
    assert found.model.std_errors["x"] > 2 * plain.model.std_errors["x"]
    found.save(tmp_path)
    counts = {"firm": 40, "year": 15}
    assert found.to_dict()["inference"]["clusters"] == counts
    assert foldwise.load(tmp_path / "model.json").inference.clusters == counts
    assert "clustered two ways" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_cluster_that_the_formula_names_is_also_a_feature(panel):
    found = fit_once(panel, formula="y ~ x + year", cluster="year")
    assert list(found.model.coefficients) == ["Intercept", "x", "year"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": "frim"}, "no column 'frim'"),
        ({"cluster": "firm,year,z"}, "one or two columns, and got 3"),
        ({"cluster": "y"}, "is the target"),
        ({"cluster": "firm,same"}, "'same' has the same value in every row"),
        ({"cluster": "gappy"}, "'gappy', row 8: the cell is empty"),
        ({"cluster": "firm", "se": "hc3"}, "different standard errors"),
    ],
)
def test_what_cannot_be_clustered_is_refused(panel, options, message):
    table = panel.with_columns(same=1, gappy=pl.when(pl.int_range(900) != 7).then("firm"))
    with pytest.raises(foldwise.InputError, match=message):
        fit(table, features="x", **options)


def test_a_formula_leaves_out_rows_with_no_cluster(panel):
    table = panel.with_columns(pl.when(pl.int_range(900) > 0).then("firm"))
    options = {"formula": "y ~ x", "cluster": "firm,year"}
    assert errors(fit_once(table, **options)) == approx(errors(fit_once(panel[1:], **options)))
