"""Fixed effects, against the regression on a 0/1 column for every level."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx

import foldwise
from foldwise.export import to_sql

ONCE = {"folds": 0, "test_size": 0, "no_report": True}
pytestmark = pytest.mark.filterwarnings("ignore::foldwise.DataWarning")


@pytest.fixture(scope="module")
def panel():
    rng, rows = np.random.default_rng(4), 700
    sizes = {"firm": 50, "year": 8, "shift": 3}
    data = pd.DataFrame({name: rng.integers(size, size=rows) for name, size in sizes.items()})
    data = data.assign(x=rng.normal(size=rows) + np.sin(data.firm), w=rng.integers(1, 4, rows))
    data = data.assign(kind=rng.choice(list("abc"), rows), industry=data.firm // 2)
    data["y"] = data.x + 2 * np.sin(data.firm) + data.year / 4 + rng.normal(size=rows) + 20
    return data.assign(part=np.array(["a", "b", "test"])[data.groupby("firm").cumcount() % 3])


def dummies(data, terms="x", absorbed="firm + year", weights=1.0):
    levels = " + ".join(f"C({name})" for name in absorbed.split(" + "))
    return smf.wls(f"y ~ {terms} + {levels}", data, weights=weights)


@pytest.mark.parametrize("absorbed", ["firm", "year + firm", "shift + firm + year"])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_fit_is_that_of_dummies(panel, absorbed, weighted):
    right = dummies(panel, "x * kind + I(x ** 2)", absorbed, panel.w if weighted else 1.0).fit()
    options = {"weights": "w"} if weighted else {}
    formula = f"y ~ x * kind + I(x^2) | {absorbed}"
    model = foldwise.fit(panel, formula=formula, se="classical", **ONCE, **options).model
    names = {"x": "x", "kind[c]": "kind[T.c]", "x:kind[b]": "x:kind[T.b]", "x^2": "I(x ** 2)"}
    assert len(model.coefficients) == 6
    assert [model.coefficients[n] for n in names] == approx(right.params[list(names.values())])
    assert [model.std_errors[n] for n in names] == approx(right.bse[list(names.values())])
    assert model.inference.degrees_of_freedom == approx(right.df_resid)
    assert model.predict(panel) == approx(right.fittedvalues.to_numpy())
    statistics, levels = (
        model.inference.statistics,
        dummies(panel, "1", absorbed, right.model.weights).fit(),
    )
    assert statistics["adjusted_r2"] == approx(right.rsquared_adj)
    assert statistics["within_r2"] == approx(1 - right.ssr / levels.ssr)
    assert statistics["f"] == approx(right.compare_f_test(levels)[0])


@pytest.mark.parametrize(
    ("absorbed", "options", "by", "counted"),
    [
        ("firm + year", {}, "firm", 1 + 8),
        ("year + firm", {}, "year", 1 + 50),
        ("firm", {}, "firm", 1 + 1),
        ("firm + year", {"group": "industry"}, "industry", 1 + 8),
    ],
)
def test_clustered_errors_do_not_count_effects_within_a_cluster(
    panel, absorbed, options, by, counted
):
    plain = {"groups": panel[by], "use_correction": False}
    right = dummies(panel, "x", absorbed).fit(cov_type="cluster", cov_kwds=plain).bse["x"]
    clusters, rows = panel[by].nunique(), len(panel)
    model = foldwise.fit(panel, formula=f"y ~ x | {absorbed}", **ONCE, **options).model
    factor = clusters / (clusters - 1) * (rows - 1) / (rows - counted)
    assert model.std_errors == approx({"x": right * factor**0.5})
    assert model.inference.degrees_of_freedom == clusters - 1
    assert f"'{by}'" in model.inference.explanation


def test_many_tasks_give_the_sums_of_one(panel, monkeypatch):
    monkeypatch.setattr("foldwise.engine.places.local._NUMBERS_PER_TASK", 1)
    monkeypatch.setattr("foldwise.engine.absorbing.level_sums._MERGED_ABOVE", 1)
    model = foldwise.fit(panel, formula="y ~ x | firm + year", no_report=True).model
    assert model.predict(panel) == approx(dummies(panel).fit().fittedvalues.to_numpy())


def test_robust_errors_are_hc1(panel):
    model = foldwise.fit(panel, formula="y ~ x | firm + year", se="hc3", **ONCE).model
    assert model.inference.method == "hc1"
    assert model.std_errors["x"] == approx(dummies(panel).fit(cov_type="HC1").bse["x"])


@pytest.mark.parametrize("se", [None, "classical", "hc3"])
def test_singletons_are_counted_and_change_nothing(panel, se):
    # The second row is alone only once the first has gone.
    lone = panel[:3].assign(firm=[100, 100, 101], year=[50, 0, 1])
    found, right = (
        foldwise.fit(data, formula="y ~ x | firm + year", se=se, **ONCE)
        for data in (pd.concat([panel, lone]), panel)
    )
    [note] = [note for note in found.notes if note.code == "singletons"]
    assert "3 rows" in note.message
    assert found.model.coefficients == approx(right.model.coefficients)
    assert found.model.std_errors == approx(right.model.std_errors)


@pytest.mark.filterwarnings("ignore:The design matrix")
def test_levels_that_no_row_links_cost_fewer_degrees_of_freedom(panel):
    data = panel.assign(year=panel.year + 8 * (panel.firm % 3))
    formula = "y ~ x | firm + year + industry"
    model = foldwise.fit(data, formula=formula, se="classical", **ONCE).model
    assert model.inference.degrees_of_freedom == approx(len(data) - 1 - (50 + 24 - 3))
    # These dummies are aliased, and statsmodels' cut-off for a zero singular value is too fine.
    right = dummies(data)
    solution = np.linalg.lstsq(right.exog, right.endog, rcond=1e-10)[0]
    assert model.coefficients["x"] == approx(solution[right.exog_names.index("x")])


def test_a_long_chain_of_levels_converges():
    rng, links = np.random.default_rng(0), np.repeat(np.arange(600), 3)
    data = pd.DataFrame({"firm": links // 2, "year": (links + 1) // 2, "x": rng.normal(size=1800)})
    data["y"] = data.x + data.firm - data.year / 2 + rng.normal(size=1800)
    within = data[["x", "y"]] - data.groupby(links)[["x", "y"]].transform("mean")
    model = foldwise.fit(data, formula="y ~ x | firm + year", **ONCE).model
    assert model.coefficients["x"] == approx(within.x @ within.y / (within.x @ within.x))


def test_terms_that_the_effects_explain_are_named(panel):
    data = panel.assign(
        age=2000 + panel.year - np.sqrt(panel.firm), tenure=panel.x + panel.firm / 7
    )
    result = foldwise.fit(data, formula="y ~ x + age + tenure | firm + year", **ONCE)
    assert result.model.coefficients == {
        "x": approx(dummies(data).fit().params["x"]),
        "tenure": None,
    }
    assert [note.columns for note in result.notes if note.code == "aliased"] == [
        ("tenure",),
        ("age",),
    ]
    with pytest.raises(foldwise.InputError, match="explain all of 'age'"):
        foldwise.fit(data, formula="y ~ age | firm + year", **ONCE)


@pytest.mark.parametrize("options", [{}, {"memory_limit": "1MB"}], ids=["memory", "disk"])
def test_each_fold_learns_its_own_effects(panel, options, tmp_path):
    panel.to_csv(tmp_path / "t.csv", index=False)
    formula = "y ~ x | firm + year"
    result = foldwise.fit(tmp_path / "t.csv", formula=formula, fold_column="part", **options)

    def losses(train, held):
        train, held = panel[panel.part.isin(train)], panel[panel.part == held]
        predictions = dummies(train).fit().predict(held), train.y.mean()
        return [np.mean((held.y - own) ** 2) for own in predictions]

    folds, test = np.array([losses(["b"], "a"), losses(["a"], "b")]), result.test.scores["loss"]
    assert result.cv[0].fold_losses == approx(folds[:, 0])
    assert result.cv_baseline == approx(
        np.average(folds[:, 1], weights=panel.part.value_counts()[["a", "b"]])
    )
    assert [test.value, test.baseline] == approx(losses(["a", "b"], "test"))


def test_a_saved_model_predicts_everywhere(panel, tmp_path):
    formula = "log(y) ~ ns(x, 3) + offset(log(w)) | firm + year"
    result = foldwise.fit(panel, formula=formula, out=tmp_path / "m")
    model, database = foldwise.load(tmp_path / "m"), sqlite3.connect(":memory:")
    new = panel.assign(firm=panel.firm.mask(panel.index < 5, 999))
    new.to_sql("data", database)
    found = model.predict_table(new, contributions=True, interval=0.9).to_pandas()
    assert [row[0] for row in database.execute(to_sql(model))] == approx(found.prediction)
    parts = found.filter(like="contribution")
    assert parts.sum(axis=1).to_numpy() + model.target.correction == approx(
        np.log(found.prediction)
    )
    assert (found["contribution[firm]"][:5] == 0).all()
    assert "fixed effects of 'firm' and 'year'" in repr(result)


@pytest.mark.parametrize("formula", ["y ~ x | firm", "y ~ x + C(firm)"])
def test_the_verdict_does_not_blame_a_model_for_strangers(panel, formula):
    data = panel.assign(y=panel.y + 3 * np.cos(panel.firm**2) + 2 * panel.x)
    verdict = foldwise.fit(data, formula=formula, group="firm", alpha=0).verdict
    assert verdict.code == "balanced"
    assert "never saw" in verdict.message


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"formula": "y ~ x - 1 | firm"}, "include the intercept"),
        ({"formula": "y ~ 1 | firm"}, "Name a term"),
        ({"formula": "y ~ x:year | year"}, "write C"),
        ({"formula": "y ~ x | year", "time": "year"}, "cannot be known"),
        ({"formula": "y ~ x | log(year)"}, "formula"),
    ],
)
def test_what_cannot_be_absorbed(panel, options, words):
    with pytest.raises(foldwise.InputError, match=words):
        foldwise.fit(panel, **options)
