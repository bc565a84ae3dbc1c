"""The open model finds the shapes that are there, and no others."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import foldwise

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.DataWarning")
PARTS = {"fold_column": "part", "no_report": True}


def truth(table):
    a, b, c, d = (table[name].to_numpy() for name in "abcd")
    return np.cos(1.5 * a) + 0.5 * b * c + 0.4 * d + (table["kind"] == "q").to_numpy() * b


def bent(rows, task="linear", seed=0):
    rng = np.random.default_rng(seed)
    table = pl.DataFrame(rng.uniform(-2, 2, (rows, 5)), list("abcde")).with_columns(
        kind=rng.choice(list("pqr"), rows), part=np.resize(["1", "2", "3", "test"], rows)
    )
    z = truth(table)
    y = {
        "linear": z + 0.4 * rng.normal(size=rows),
        "binary": 2 * z > rng.logistic(size=rows),
        "multinomial": (np.outer(z, [0, 2, -2]) + rng.gumbel(size=(rows, 3))).argmax(1),
    }
    return table.with_columns(y=y[task])


def found(result):
    shapes = result.to_dict()["shapes"]
    return set(shapes["curves"]), {"".join(pair) for pair in shapes["pairs"]}


def fit(table, **options):
    return foldwise.fit(table, "y", **{**PARTS, **options})


def test_a_number():
    result, new = fit(bent(2500)), bent(3000, seed=1)
    assert np.mean((result.model.predict(new) - truth(new)) ** 2) < 0.01
    curves, pairs = found(result)
    assert "a" in curves and {"bc", "bkind"} <= pairs and len(curves) + len(pairs) <= 6
    assert result.model.coefficients["d"] == approx(0.4, abs=0.03)
    assert result.shapes.loss == approx(result.validation.scores["loss"].value)
    assert result.test.scores["loss"].value == approx(0.16, rel=0.2)


@pytest.mark.parametrize(("task", "slopes"), [("binary", [0, 2]), ("multinomial", [0, 2, -2])])
def test_classes(task, slopes):
    result, new = fit(bent(4000, task), task="logistic"), bent(3000, seed=1)
    odds = np.exp(np.outer(truth(new), slopes))
    chances = odds / odds.sum(axis=1, keepdims=True)
    assert np.abs(result.model.predict_proba(new) - chances).mean() < 0.04


def test_the_saved_model_is_the_one_that_was_fitted():
    table = bent(1500).with_columns(pl.when(pl.col("e") < 1.6).then("a").alias("a"))
    result = fit(table)
    assert result.model.score(table)["loss"].value == approx(result.final_loss, rel=1e-4)


def test_the_test_score_is_that_of_a_model_of_the_training_rows():
    table = bent(1600)
    test, rest = (table.filter((pl.col("part") == "test") == side) for side in (True, False))
    alone = fit(rest).model.score(test)["loss"].value
    assert fit(table).test.scores["loss"].value == approx(alone, rel=1e-4)


def test_curves_alone():
    curves, pairs = found(fit(bent(1200), shapes="curves"))
    assert "a" in curves and not pairs


def test_noise_and_straight_lines_stay_straight():
    rng, chosen = np.random.default_rng(2), 0
    for slope in [0, 1] * 5:
        x = rng.normal(size=(500, 6))
        table = pl.DataFrame(x).with_columns(y=slope * x[:, 0] + rng.normal(size=500))
        chosen += bool(foldwise.fit(table, "y", no_report=True).model.shapes)
    assert chosen <= 1


def test_row_order_units_and_the_size_of_weights_do_not_matter():
    table = bent(1500).with_columns(w=np.random.default_rng(3).uniform(1, 3, 1500))
    other = table.reverse().with_columns(
        a=50 - 100 * pl.col("a"), w=pl.col("w") * 1e4, y=pl.col("y") * 1e6 + 1e9
    )
    first, second = (fit(own, weights="w").model.predict(own) for own in (table, other))
    assert (second[::-1] - 1e9) / 1e6 == approx(first, abs=0.03)


def test_a_curve_that_has_levelled_off_stays_level_but_time_carries_on():
    rng = np.random.default_rng(4)
    year, x = rng.uniform(2000, 2020, 1500), rng.uniform(0, 3, 1500)
    table = {"year": year, "x": x, "y": year / 2 - 9 * np.exp(-2 * x) + 0.3 * rng.normal(size=1500)}
    model = foldwise.fit(table, "y", time="year", no_report=True).model
    edge, far, later = model.predict({"year": [2020, 2020, 2030], "x": [3.0, 30.0, 3.0]})
    assert far == approx(edge, abs=0.1)
    assert later - edge == approx(5, abs=0.3)


def test_groups_do_not_pass_for_curves():
    rng = np.random.default_rng(5)
    person = np.repeat(np.arange(60), 25)
    age, x = rng.uniform(20, 70, 60)[person], rng.uniform(-2, 2, 1500)
    y = x**2 + rng.normal(size=60)[person] + 0.3 * rng.normal(size=1500)
    table = {"person": person, "age": age, "x": x, "y": y}
    model = foldwise.fit(table, "y", group="person", no_report=True).model
    along = model.predict({"age": np.linspace(22, 68, 50), "x": np.zeros(50)})
    assert [shape for shape in model.shapes if shape.name == "s(x)"] and along.std() < 0.35


def test_one_odd_row_gives_its_level_no_large_effect():
    table = bent(1200).with_columns(street=np.resize(list("stuvwxyzSTU") + ["road"] * 2, 1200))
    table[0, "street"], table[0, "y"] = "tiny", table[0, "y"] + 5
    assert abs(fit(table, keep_case=True).model.coefficients["street[tiny]"]) < 2


def test_many_folds_are_held_out_in_teams():
    result = foldwise.fit(bent(300).drop("part"), "y", folds="loo", no_report=True)
    assert result.shapes.is_chosen and len(result.validation.rows) == 240


@pytest.mark.parametrize("task", ["linear", "binary"])
def test_a_long_table_is_screened_on_a_sample_and_fitted_whole(task, long_from):
    long_from(2000)
    result = fit(bent(12_000, task))
    assert {"bc", "bkind"} <= found(result)[1]
    assert result.model.rows == 12_000 and result.solver.violation < 1e-4
    scale = 1 if task == "linear" else 2
    assert result.model.coefficients["d"] == approx(0.4 * scale, abs=0.06 * scale**2 / 4)


def test_a_long_straight_table_pays_for_no_search(long_from, monkeypatch):
    long_from(1000)
    monkeypatch.delattr("foldwise.workflow.search.growing.Grower.widened")
    table = bent(3000).with_columns(y=pl.col("a") + np.random.default_rng(6).normal(size=3000))
    assert not fit(table).model.shapes


def test_a_long_label_is_saved_with_the_shapes_beside_it():
    rng = np.random.default_rng(7)
    effects, shop = rng.normal(size=600), rng.integers(0, 600, 9000)
    table = bent(9000).with_columns(
        pl.col("y") + effects[shop], shop=np.char.add("s", shop.astype(str))
    )
    result = fit(table)
    assert "a" in found(result)[0] and result.test.scores["loss"].value < 0.4
    assert result.model.score(table)["loss"].value == approx(result.final_loss, rel=1e-4)


def test_a_slope_and_a_probability_have_intervals_that_cover():
    slopes, chances, new = [], [], bent(300, seed=99)
    chance = 1 / (1 + np.exp(-2 * truth(new)))
    for seed in range(10):
        result = fit(bent(1500, "binary", seed))
        lower, upper = result.to_dict()["intervals"]["d"]
        ends = result.model.predict_table(new, interval=0.9)
        slopes.append(lower < 0.8 < upper)
        least, most = ends["lower"].to_numpy(), ends["upper"].to_numpy()
        chances.append(((least < chance) & (most > chance)).mean())
    assert sum(slopes) >= 8
    assert np.mean(chances) > 0.87  # wider than needed, as it allows for bends that were not seen


def test_a_curve_in_rare_events_is_found_though_a_sample_has_few(long_from):
    long_from(1500)
    rng = np.random.default_rng(8)
    table = pl.DataFrame(rng.uniform(-2, 2, (60_000, 2)), ["a", "b"])
    chance = 1 / (1 + np.exp(7 - 3 * np.cos(1.5 * table["a"].to_numpy())))
    table = table.with_columns(y=rng.random(60_000) < chance)
    model = foldwise.fit(table, "y", no_report=True).model
    assert np.abs(model.predict_proba(table)[:, 1] - chance).mean() < 0.15 * chance.mean()


@pytest.mark.parametrize("task", ["linear", "binary"])
def test_a_folds_own_targets_do_not_reach_its_predictions(task):
    table, is_held = bent(1200, task), pl.col("part") == "1"
    shuffled = table.with_columns(y=pl.when(is_held).then(pl.col("y").reverse()).otherwise("y"))
    formula = "y ~ s(a) + s(b, c) + d"
    results = (foldwise.fit(own, formula=formula, **PARTS) for own in (table, shuffled))
    one, other = (own.held_out_predictions().filter(is_held)[:, -1].to_numpy() for own in results)
    assert other == approx(one, abs=0.01)


def test_a_plain_curve_is_found_among_few_rows():
    x = np.linspace(0, 1, 19)
    y = np.sin(2 * np.pi * x) + 0.3 * np.random.default_rng(0).normal(size=19)
    model = foldwise.fit({"x": x, "y": y}, "y", no_report=True, repeats=1).model
    assert model.predict({"x": [0.25, 0.75]}) == approx([1, -1], abs=0.3)


def test_a_curve_that_has_levelled_off_stays_level_up_to_a_code():
    rng = np.random.default_rng(0)
    x = np.where(np.arange(600) < 40, 999, rng.uniform(0, 100, 600))
    y = np.where(x == 999, 3, 10 * (1 - np.exp(-x / 15))) + 0.3 * rng.normal(size=600)
    model = foldwise.fit({"x": x, "y": y}, "y", no_report=True).model
    assert model.predict({"x": [15, 100, 400, 999]}) == approx([6.3, 10, 10, 3], abs=0.3)
