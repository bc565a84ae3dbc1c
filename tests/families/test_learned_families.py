"""Negative binomial, ordinal and quantile models, against MASS, sandwich and quantreg in R.

The real tables are statsmodels' copies of the RAND Health Insurance Experiment, the 1996 American
National Election Study, and Engel's (1857) food expenditures.
"""

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from samples import fit, fit_once
from scipy import stats
from scipy.optimize import linprog
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import mean_pinball_loss
from statsmodels.datasets import anes96, engel, randhie
from statsmodels.miscmodels.ordinal_model import OrderedModel

import foldwise
from foldwise import InputError, export
from foldwise.sklearn import (
    AdditiveClassifier,
    AdditiveRegressor,
    NegativeBinomialRegressor,
    OrdinalClassifier,
    QuantileRegressor,
)

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.DataWarning")

GRADES = ["poor", "fair", "good", "best"]
TASKS = {
    "negbin": {"target": "count"},
    "ordinal": {"target": "grade", "order": GRADES},
    "quantile": {"target": "size", "quantile": 0.8},
}
PARTY = {"formula": "PID ~ selfLR + age + educ + income", "task": "ordinal"}


def table(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    x, z, kind = *rng.uniform(-2, 2, (2, rows)), rng.choice(["a", "b", "c"], rows)
    truth = np.sin(2 * x) + 0.5 * z + 0.6 * (kind == "b")
    latent = 2 * truth + rng.logistic(size=rows)
    return pl.DataFrame(
        {
            **{"x": x, "z": z, "kind": kind, "noise": rng.normal(size=rows)},
            "count": rng.poisson(np.exp(1 + truth) * rng.gamma(3, 1 / 3, rows)),
            "grade": np.array(GRADES)[np.searchsorted([-1, 0.5, 2], latent)],
            "size": truth + 0.5 * rng.normal(size=rows),
        }
    )


def stated(task, terms="x + z + kind"):
    options = dict(TASKS[task], task=task)
    return options | {"formula": f"{options.pop('target')} ~ {terms}", "target": None}


def values(by_term):
    return list(by_term.values())


def codes(result):
    return {note.code for note in result.notes}


def test_counts_match_glm_nb():
    data, formula = randhie.load_pandas().data[::10], "mdvis ~ lncoins + idp + disea + hlthg"
    model = fit_once(data, formula=formula, task="negbin", se="classical").model
    right = [0.70228244, -0.066288656, -0.23062944, 0.043059348, 0.009438868]
    errors = [0.06647337, 0.014843456, 0.066840762, 0.0041194661, 0.059479391]
    assert values(model.coefficients) == approx(right, abs=1e-6)
    assert values(model.std_errors) == approx(errors, rel=1e-5)
    assert model.inference.theta == approx(0.79771588, rel=1e-5)
    known = [model.inference.statistics[key] for key in ("aic", "deviance", "pseudo_r2")]
    assert known == approx([8797.0985, 2179.1038, 0.065209452], rel=1e-6)


def test_poisson_counts_end_at_the_poisson_model_and_overdispersed_ones_are_told_of_negbin():
    data = table()
    data = data.with_columns(even=np.random.default_rng(0).binomial(9, (data["z"] + 3) / 10))
    found, right = (fit(data, formula="even ~ z", task=task) for task in ("negbin", "poisson"))
    assert found.model.coefficients == approx(right.model.coefficients, abs=1e-5)
    assert found.cv_loss == approx(right.cv_loss, rel=0.02) and "theta" in codes(found)
    assert "theta" not in codes(fit_once(data, **stated("negbin")))
    assert "--task negbin" in str(fit_once(data, formula="count ~ z", task="poisson"))


@pytest.mark.parametrize("theta", [0.05, 50.0, 1e4])
def test_the_likelihood_is_at_its_maximum_for_any_theta(theta):
    rng = np.random.default_rng(1)
    x, years = rng.normal(size=2000), rng.uniform(1, 3, 2000)
    y = rng.poisson(20 * theta * years * np.exp(0.3 * x) * rng.gamma(theta, 1 / theta, 2000))
    data = {"x": x, "y": y, "years": years}
    model = fit_once(data, formula="y ~ x", task="negbin", exposure="years").model
    found, mean = model.inference.theta, model.predict(data)
    each = [stats.nbinom.logpmf(y, t, t / (t + mean)).sum() for t in found * np.r_[1, 0.999, 1.001]]
    assert np.argmax(each) == 0
    assert model.inference.statistics["log_likelihood"] == approx(each[0], abs=1e-3)


def test_ordered_classes_match_polr_and_its_sandwiches():
    data = anes96.load_pandas().data
    result = fit_once(data, **PARTY)
    model, cutpoints = (
        result.model,
        [3.941928, 5.1799011, 5.8788501, 6.1340175, 6.7836452, 7.953807],
    )
    right = [1.0275259, -0.0042887748, 0.17747159, 0.049173743]
    assert values(model.coefficients) == approx(right, abs=1e-5)
    assert result.to_dict()["cutpoints"] == approx(cutpoints, abs=1e-4)
    errors = [*values(model.std_errors), *model.inference.cutpoint_errors[::5]]
    assert errors == approx([0.053279, 0.0037164, 0.040711, 0.010724, 0.36513, 0.42620], rel=1e-3)
    assert model.inference.statistics["aic"] == approx(3022.9809)
    clustered = fit_once(data, **PARTY, cluster="TVnews").model.std_errors
    assert values(clustered) == approx([0.054887, 0.0045430, 0.040763, 0.013288], rel=1e-3)


def test_chances_and_their_effects_have_the_errors_of_the_delta_method():
    data = table()
    model = fit_once(data, **stated("ordinal", "x + z")).model
    x = data.select("x", "z").to_numpy()
    peer = OrderedModel(data["grade"].replace_strict(GRADES, range(4)).to_numpy(), x, distr="logit")
    right = peer.fit(method="newton", disp=0)

    def errors(function):
        steps = np.eye(5) * 1e-5
        slopes = np.array([function(right.params + s) - function(right.params - s) for s in steps])
        return np.sqrt(np.einsum("pk,pq,qk->k", slopes, right.cov_params(), slopes)) / 2e-5

    def log_odds(b):
        return stats.logistic.ppf(peer.predict(b, x[:1])[0])

    def effect(b):
        return (peer.predict(b, x + np.r_[0, 1e-3]) - peer.predict(b, x - np.r_[0, 1e-3])).mean(
            0
        ) * 500

    upper = model.predict_table(data[:1], interval=0.95).select("^upper.*$").to_numpy()[0]
    assert stats.logistic.ppf(upper) == approx(
        log_odds(right.params) + 1.96 * errors(log_odds), 1e-3
    )
    found = model.marginal_effects(data).filter(pl.nth(1) == "z")
    assert found["class"].to_list() == GRADES
    assert found["effect"].to_numpy() == approx(effect(right.params), abs=1e-5)
    assert found["std_error"].to_numpy() == approx(errors(effect), rel=5e-3)


def test_the_order_is_given_declared_or_plain_and_never_guessed(tmp_path):
    data = table(200).to_pandas()

    def classes(grade, **options):
        options = {"formula": "grade ~ z", "task": "ordinal", **options}
        return list(fit_once(data.assign(grade=grade), **options).model.target.classes)

    assert classes(data.grade, order="poor, fair,good,best") == GRADES
    assert classes(pd.Categorical(data.grade, GRADES)) == GRADES
    assert classes(pd.Categorical(data.grade, ordered=True)) == sorted(GRADES)
    ages = ["5-9", "10-19", "20-64", "65+"]
    assert classes(data.grade.map(dict(zip(GRADES, ages, strict=True)))) == ages
    for unknown in (data.grade, data.grade.astype("category")):
        with pytest.raises(InputError, match=r"no known order.*order"):
            classes(unknown)
    data.astype({"grade": "category"}).to_parquet(tmp_path / "sorted.parquet")
    with pytest.raises(InputError, match=r"no known order"):
        fit_once(tmp_path / "sorted.parquet", formula="grade ~ z", task="ordinal")
    with pytest.raises(InputError, match="lacks 'best'"):
        classes(data.grade, order=GRADES[:3])
    declared = data.assign(grade=pd.Categorical(data.grade, GRADES, ordered=True))
    assert "ordered" in codes(fit_once(declared, formula="grade ~ z"))
    assert "ordered" not in codes(fit_once(data, formula="grade ~ z"))


@pytest.mark.parametrize(
    ("name", "rows", "labels", "is_noted"),
    [
        ("marriage", [2, 7, 9, 19, 12], None, True),
        ("만족도", [20, 10, 15], None, True),
        ("bedrooms", [2, 30, 14, 4, 1], None, False),
        ("region", [21, 8, 25, 9, 14], None, False),
        ("block", [10, 10, 11, 10], None, False),
        ("answer", [9, 9, 9], ["Disagree", "Neither", "Agree"], True),
        ("brand", [9, 9, 9], ["Yoplait", "Dannon", "Hiland"], False),
    ],
)
def test_only_what_looks_like_a_rating_is_told_of_the_ordinal_task(name, rows, labels, is_noted):
    values = np.repeat(labels or range(1, len(rows) + 1), rows)
    target = pl.Series(values.tolist(), dtype=pl.Enum(labels) if labels else None)
    data = pl.DataFrame({name: target, "x": np.random.default_rng(0).normal(size=len(target))})
    assert ("ordered" in codes(fit_once(data, name))) == is_noted


def test_only_odds_that_are_not_proportional_get_a_note():
    rng = np.random.default_rng(2)
    x, z = rng.normal(size=(2, 3000))
    for spread, expected in ((0, []), (0.4, [("z",)])):
        y = np.searchsorted([-1, 0, 2], x + z + np.exp(spread * z) * rng.logistic(size=3000))
        notes = fit_once({"x": x, "z": z, "y": y}, formula="y ~ x + z", task="ordinal").notes
        assert [note.columns for note in notes if note.code == "proportional_odds"] == expected


def test_a_level_may_lack_a_middle_class_but_not_lie_at_one_end():
    data = table(300)
    lacking = data.filter((pl.col("kind") != "c") | (pl.col("grade") != "fair"))
    assert fit_once(lacking, **stated("ordinal")).model.chosen.alpha == 0
    ended = data.filter((pl.col("kind") != "c") | (pl.col("grade") == "best"))
    assert "separation" in codes(fit(ended, **stated("ordinal")))


@pytest.mark.parametrize(
    ("level", "right", "errors"),
    [
        (0.1, [110.14157, 0.40176576], [29.397679, 0.040240168]),
        (0.5, [81.482247, 0.56018055], [19.25066, 0.02827721]),
        (0.9, [67.350872, 0.68629948], [22.395383, 0.028490722]),
    ],
)
def test_quantiles_match_rq(level, right, errors):
    options = {"formula": "foodexp ~ income", "task": "quantile", "quantile": level}
    model = fit_once(engel.load_pandas().data, **options).model
    assert (abs(np.subtract(values(model.coefficients), right)) < 0.1 * np.array(errors)).all()


def test_a_quantiles_errors_are_those_of_theory():
    x, noise = np.random.default_rng(4).normal(size=(2, 20_000))
    right = 0.3 / stats.norm.pdf(stats.norm.ppf(0.9)) / np.sqrt(20_000)
    for se in (None, "classical"):
        options = {"formula": "y ~ x", "task": "quantile", "quantile": 0.9, "se": se}
        errors = fit_once({"x": x, "y": x + noise}, **options).model.std_errors
        assert values(errors) == approx([right, right], rel=0.12)


def test_a_long_table_of_uneven_noise_gets_its_curve(monkeypatch):
    monkeypatch.setattr("foldwise.fitting.rows.SHORT_ROWS", 2000)
    x, noise = np.random.default_rng(5).normal(size=(2, 4000))
    data = {"x": x, "y": np.exp(x) * (10 + noise)}
    model = fit(data, task="quantile", quantile=0.1).model
    assert model.predict({"x": [-1, 0, 1]}) == approx(8.72 * np.exp([-1, 0, 1]), rel=0.1)


@pytest.mark.parametrize("noise", ["tiny", "heavy", "tied"])
def test_the_pinball_loss_is_nearly_that_of_the_linear_programme(noise):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(200, 3))
    y = {
        "tiny": 1e6 + 1e3 * x[:, 0] + rng.normal(size=200),
        "heavy": x[:, 0] + rng.standard_cauchy(200) ** 3,
        "tied": rng.poisson(np.exp(x[:, 0] - 1)),
    }[noise]
    found = QuantileRegressor(quantile=0.7).fit(x, y).predict(x)
    dual = linprog(-y, A_eq=np.c_[x, y * 0 + 1].T, b_eq=np.zeros(4), bounds=(-0.3, 0.7))
    typical = np.median(abs(y - found)) + 0.1
    assert mean_pinball_loss(y, found, alpha=0.7) == approx(-dual.fun / 200, abs=2e-3 * typical)


def test_a_quantile_passes_through_a_transform():
    data = table().with_columns(price=pl.col("size").exp())
    options = {"task": "quantile", "quantile": 0.8}
    logged, plain = (fit(data, formula=f"{y} ~ x + z", **options) for y in ("log(price)", "size"))
    assert np.log(logged.model.predict(data)) == approx(plain.model.predict(data), abs=1e-6)
    assert logged.test.user_scores["below"].value == plain.test.scores["below"].value


@pytest.mark.parametrize("task", TASKS)
def test_counts_stand_for_rows_in_any_order(task):
    data = table(300).with_columns(times=pl.int_range(300) % 3 + 1)
    repeated = data[np.repeat(np.arange(300), data["times"])]
    repeated = repeated.with_columns(x=pl.col("x") + 1e-9 * pl.int_range(600))
    counted, right = (
        fit_once(data, **stated(task), counts="times"),
        fit_once(repeated, **stated(task)),
    )
    near = 0.02 if task == "quantile" else 1e-5
    assert counted.model.coefficients == approx(right.model.coefficients, abs=near)
    backwards = fit_once(repeated.reverse(), **stated(task)).model
    assert backwards.coefficients == approx(right.model.coefficients, abs=1e-5)
    assert backwards.std_errors == approx(right.model.std_errors, rel=1e-3)


@pytest.mark.parametrize("task", TASKS)
def test_the_open_model_has_all_that_the_others_have(task, tmp_path):
    data, new = table(1200), table(400, seed=1)
    result = foldwise.fit(data, task=task, features=["x", "z", "kind", "noise"], **TASKS[task])
    result.save(tmp_path / "fit")
    model, told = foldwise.load(tmp_path / "fit"), result.to_dict()
    assert {own["name"] for own in told["effects"]} == {"x", "z", "kind"}
    assert told["shapes"]["curves"] == ["x"]
    scores, held = model.score(new), result.held_out_predictions()
    predicted = model.predict_table(new, interval=0.9, contributions=True, reasons=1)
    test = held.filter(part="test")
    truth = data[TASKS[task]["target"]].gather(test["row"])
    if task == "negbin":
        assert model.inference.theta == approx(3, rel=0.25)
        assert new["count"].is_between(predicted["lower"], predicted["upper"]).mean() > 0.87
    elif task == "quantile":
        assert scores["below"].value == approx(0.8, abs=0.05)
        assert told["test"]["loss"] == approx(
            mean_pinball_loss(truth, test["prediction"], alpha=0.8)
        )
    else:
        reached = test.select("^probability.*$").to_numpy().cumsum(axis=1)
        places = truth.replace_strict(GRADES, range(4)).to_numpy()
        assert told["test"]["rps"] == approx(
            np.mean((reached - (places[:, None] <= range(4)))[:, :3] ** 2)
        )
        chosen = test["prediction"].replace_strict(GRADES, range(4)).to_numpy()
        assert told["test"]["distance"] == approx(abs(chosen - places).mean())
    slope = np.diff(model.effect("z", at=[-1, 1])["effect"]).item() / 2
    assert slope == approx(1 if task == "ordinal" else 0.5, rel=0.2)
    assert model.drift(new).height and model.predicted_means(new, "kind")["std_error"].min() > 0

    wanted = model.predict_table(new)
    from_sql = duckdb.sql(export.to_sql(model, table="new", dialect="duckdb")).pl()
    session = onnxruntime.InferenceSession(export.to_onnx(model).SerializeToString())
    from_onnx = session.run(None, {i.name: new[i.name].to_numpy() for i in session.get_inputs()})
    last = wanted[:, -1].to_numpy()
    assert from_sql[wanted.columns[-1]].to_numpy() == approx(last)
    assert from_onnx[-1].reshape(400, -1)[:, -1] == approx(last)
    assert from_sql["prediction"].to_list() == approx(wanted["prediction"].to_list())


@pytest.mark.parametrize("task", TASKS)
def test_curves_directions_and_a_ridge_penalty(task):
    data = table()
    options = {"task": task, "features": ["x", "z"], **TASKS[task]}
    rising = fit(data, **options, increasing="x").model.effect("x")["effect"]
    assert np.diff(rising).min() > -1e-9
    bent, straight = (fit(data, **stated(task, terms)) for terms in ("s(x) + z", "x + z"))
    assert bent.cv_loss < 0.95 * straight.cv_loss
    ridge, free = (fit_once(data, **stated(task, "x + z"), alpha=a).model for a in (1, 0))
    assert 0 < ridge.coefficients["z"] < 0.9 * free.coefficients["z"]
    ends = ridge.coefficient_table().filter(term="z").select("lower", "upper").row(0)
    assert np.mean(ends) == approx(free.coefficients["z"], abs=0.03)


def test_what_cannot_be_fitted_is_refused(tmp_path):
    (path := tmp_path / "counts.csv").write_text("x,y\n1,2\n2,0\n3,-1\n4,5\n")
    with pytest.raises(InputError, match=r"line 4.*negbin model must be 0 or more"):
        fit_once(path, formula="y ~ x", task="negbin")
    for options, message in [
        (stated("ordinal", "1"), "needs a term"),
        (stated("quantile", "x | kind"), "cannot absorb"),
        (stated("negbin") | {"l1_ratio": 1}, "ridge penalty or none"),
        (stated("negbin") | {"quantile": 0.5}, "is for"),
    ]:
        with pytest.raises(InputError, match=message):
            fit_once(table(60), **options)


def test_the_estimators_are_the_same_models():
    data = table()
    x, grades = data.select("x", "z"), data["grade"].to_numpy()
    counts = clone(NegativeBinomialRegressor()).fit(x, data["count"])
    right = fit_once(data, **stated("negbin", "x + z")).model
    assert [counts.intercept_, *counts.coef_] == approx(values(right.coefficients))
    assert counts.score(x, data["count"]) == approx(right.inference.statistics["pseudo_r2"], 1e-3)
    ranks = clone(OrdinalClassifier(order=GRADES)).fit(x, grades)
    right = fit_once(data, **stated("ordinal", "x + z")).model
    assert ranks.cutpoints_ == approx(right.target.cutpoints)
    assert ranks.predict_proba(x) == approx(right.predict_proba(x)[:, np.argsort(GRADES)])
    assert (ranks.predict(x) == right.predict(x)).all()
    ordered = pd.Series(pd.Categorical(grades, GRADES, ordered=True))
    assert AdditiveClassifier(task="ordinal").fit(x, ordered).curves_ == ["x"]
    upper = AdditiveRegressor(task="quantile", quantile=0.8).fit(x, data["size"])
    assert np.mean(data["size"].to_numpy() < upper.predict(x)) == approx(0.8, abs=0.03)
    assert upper.score(x, data["size"]) > 0.4


def test_separated_ranks_are_told_and_have_no_standard_errors():
    x, y = np.arange(30.0)[:, None], np.arange(30) // 10
    with pytest.warns(ConvergenceWarning, match="separated"):
        ranks = OrdinalClassifier().fit(x, y)
    assert ranks.predict(x).tolist() == y.tolist()
    assert ranks.model_.std_errors == {"x0": None}
    with pytest.warns(ConvergenceWarning, match="separate"):
        assert OrdinalClassifier().fit(x, y > 0).predict(x).tolist() == (y > 0).tolist()
