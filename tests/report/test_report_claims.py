"""The report gives no ranking, direction or advice that the evidence does not support."""

import re

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from pages_support import noisy, words
from samples import PENGUINS, fit, fit_once

import foldwise
from foldwise.inference.importance import Parts
from foldwise.report import report_html
from foldwise.report.sections.averages import Averages
from foldwise.report.sections.learning_curve import read_curve
from foldwise.report.summary.cautions import cautions
from foldwise.report.summary.check import Check
from foldwise.report.summary.figures import figures
from foldwise.report.summary.what_matters import what_matters
from foldwise.views.forms import describe_form
from foldwise.views.overlap import Trends, describe_inflation

FAMILIES = {
    "linear": {},
    "transformed": {"formula": "log(y) ~ a + b"},
    "binary": {},
    "multinomial": {},
    "poisson": {"task": "poisson", "exposure": "size"},
    "gamma": {"task": "gamma"},
    "tweedie": {"task": "tweedie"},
    "share": {"trials": "size"},
    "absorbed": {"formula": "y ~ a + b | firm"},
    "shaped": {"formula": "y ~ s(a) + b"},
}
ONE_MARGIN = [family for family in FAMILIES if family != "multinomial"]


def fitted(family, slopes, likeness=0.0, **options):
    """The margin is `slopes` times a and b, whose correlation is `likeness`."""
    rng, rows = np.random.default_rng(1), 600
    a, other, noise = rng.normal(size=(3, rows))
    b = likeness * a + (1 - likeness**2) ** 0.5 * other
    z, size = slopes[0] * a + slopes[1] * b, rng.integers(2, 20, rows)
    y = {
        "transformed": np.exp(z + noise / 2),
        "binary": np.where(2 * z > rng.logistic(size=rows), "yes", "no"),
        "multinomial": np.array(list("pqr"))[np.digitize(z + noise, [-0.5, 0.5])],
        "poisson": rng.poisson(size * np.exp(z)),
        "gamma": rng.gamma(4, np.exp(z)),
        "tweedie": rng.gamma(2 * rng.poisson(2 * np.exp(z))),
        "share": rng.binomial(size, 1 / (1 + np.exp(-z))),
    }.get(family, z + noise / 2)
    table = {"a": a, "b": b, "y": y, "size": size, "firm": np.arange(rows) % 6}
    options = {"alpha": 0, "folds": 3, **FAMILIES[family], **options}
    return fit(table, **options, **({} if "formula" in options else {"features": ["a", "b"]}))


def matters(result):
    average = Averages(result)
    return what_matters(average, Trends(average.parts, result.sample))


def effects(result):
    return {effect.name: effect for effect, _ in matters(result).effects}


def tiles(result):
    return [[own.name, own.value] for own in figures(Check(result))]


@pytest.mark.parametrize("family", FAMILIES)
def test_noise_gets_no_ranking_and_no_direction(family):
    page = words(report_html(fitted(family, (0, 0))))
    assert "is not clearly better than a simple guess" in page and "none is named" in page
    assert not re.search(r"(rises|falls) by \d|Each column's effect", page)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_real_effect_is_told_and_an_idle_column_is_not(family):
    [(name, effect)] = effects(fitted(family, (-0.6, 0))).items()
    assert name == "a"
    assert re.search("(prediction|'yes'|'r') falls by|'p' rises by", effect.words)


@pytest.mark.parametrize("likeness", [0.7, 0.97])  # a variance inflation of 2, and of 17
@pytest.mark.parametrize("family", ONE_MARGIN)
def test_a_sign_against_the_columns_own_trend_is_explained(family, likeness):
    result = fitted(family, (1.6, -0.6), likeness)
    assert result.model.coefficients["b"] < 0
    effect = effects(result)["b"]
    assert effect.is_alone == (family != "absorbed")
    way = "rises .* with the rest fixed" if effect.is_alone else "falls .* taken alone"
    assert re.search(f"{way}, it goes the other way", effect.words)
    assert "overlaps with 'a'" in effect.words


def test_the_picture_of_a_reversed_column_says_so_too():
    page = report_html(fitted("linear", (1.6, -0.6), 0.97))
    assert "higher predictions. The fall that is drawn holds only" in words(
        page.split('id="effects"')[1]
    )


def test_a_saved_model_knows_overlap_but_does_not_mistake_its_own_powers_for_it():
    assert "'a' and 'b' overlap" in describe_inflation(fitted("linear", (1, 1), 0.97).model)
    table = noisy(200).with_columns(x0=pl.col("x0").exp() ** 2)
    model = fit_once(table, degree=3, features=["x0"]).model
    assert model.terms[1].vif > 5
    assert describe_inflation(model) == ""


def test_each_column_that_overlaps_names_its_partners():
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=400) + rng.normal(0, 0.2, (3, 400))
    told = effects(fit({"a": a, "b": b, "c": c, "y": a + b + c + rng.normal(size=400)}, alpha=0))
    for name, effect in told.items():
        assert set(re.findall("'(.)'", effect.words)) == set("abc") - {name}
    assert len(told) == 3


def test_a_trend_that_fixed_effects_turn_round_names_them():
    rng, firm = np.random.default_rng(0), np.arange(300) % 10
    x = firm + rng.normal(0, 2, 300)
    table = {"x": x, "firm": firm, "y": 3 * firm - x + rng.normal(size=300)}
    assert "overlaps with 'firm'" in effects(fit(table, formula="y ~ x | firm"))["x"].words


def test_the_lasso_gets_a_direction_only_where_the_rows_show_one():
    rng = np.random.default_rng(3)
    a, b, noise = rng.normal(size=(3, 60))
    result = fit({"a": a, "b": b, "y": a - 0.1 * b + noise}, alpha=1e-3, l1_ratio=1)
    sizes = result.model.coefficients
    assert abs(sizes["b"]) > abs(sizes["a"]) / 10
    assert "rises by" in effects(result)["a"].words
    assert effects(result)["b"].read is None
    assert "no interval" in describe_form(Parts(result.model), (1,))


@pytest.mark.parametrize("alpha", [0, 0.01])
def test_levels_that_differ_by_chance_are_not_put_in_order(alpha):
    rng = np.random.default_rng(0)
    real, idle = rng.choice(list("pqrs"), (2, 300))
    table = {"real": real, "idle": idle, "y": (real == "q") + rng.normal(size=300)}
    result = fit(table, alpha=alpha)
    assert describe_form(Parts(result.model), (0,)).startswith("highest for 'q'")
    assert describe_form(Parts(result.model), (1,)) == "no level clearly differs"
    assert "differences between these levels could be chance" in words(report_html(result))


def test_with_nothing_held_out_the_test_of_the_whole_model_decides():
    once = {"folds": 0, "test_size": 0}
    assert not effects(fitted("linear", (0, 0), **once))
    assert "a" in effects(fitted("linear", (1, 0), **once))


@pytest.mark.parametrize(("positive", "threshold"), [("fraud", 0.5), ("fraud", 0.1), ("ok", 0.5)])
def test_a_rare_class_is_headlined_by_what_is_found(positive, threshold):
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    y = 0.8 * x - 3.4 > rng.logistic(size=3000)
    table = {"x": x, "y": np.where(y, "fraud", "ok")}
    result = fit(table, alpha=0, positive=positive, threshold=threshold)
    test, design = (result.splits.table()["part"] == "test").to_numpy(), sm.add_constant(x)
    said = sm.Logit(y[~test], design[~test]).fit(disp=0).predict(design[test]) >= threshold
    caught, frauds, alarms = (said & y[test]).sum(), y[test].sum(), (said & ~y[test]).sum()
    assert tiles(result)[:2] == [
        ["'fraud' found", f"{caught} of {frauds}"],
        ["False alarms", f"{alarms}"],
    ]
    assert not re.search("Right answers|chose the right class", words(report_html(result)))
    if not caught:
        way = "lower" if positive == "fraud" else "raise"
        assert re.search(
            f"miss all of the 'fraud' rows.*{way} the thr", " ".join(cautions(Check(result)))
        )


def test_of_several_classes_a_rare_one_is_counted_and_even_ones_keep_accuracy():
    table = noisy(600, classes=3)
    assert tiles(fit(table, alpha=0.01))[0][0] == "Right answers"
    y = pl.when(pl.int_range(600) < 30).then(pl.lit("odd")).otherwise("y").alias("y")
    result = fit(table.with_columns(y), alpha=0.01)
    counts = result.test.confusion + result.validation.confusion
    recalls = counts.diagonal() / counts.sum(axis=1)
    assert [value for _, value in tiles(result)] == [f"{recalls.mean():.0%}", "0 of 30"]


@pytest.mark.parametrize(
    ("unseen", "beats", "answer"),
    [
        (
            [2.0, 1.6, 1.4, 1.3],
            True,
            "Probably. From 200 rows to 400, the validation loss fell by 19%",
        ),
        ([2.0, 1.34, 1.31, 1.3], True, "A little"),
        ([2.0, 1.6, 1.4, 1.3], False, "It is not clear"),
        ([2.0, 1.6, 1.1, 1.3], True, "It is not clear"),
        ([2.0, 1.3, 1.3, 1.3], True, "The curve gives no sign of it"),
        ([1.2, 1.6, 1.4, 1.3], True, "The curve gives no sign of it"),
        ([2.0, 1.3, 1.1, 1.01], True, "Hardly"),
    ],
)
def test_the_answer_on_more_rows_follows_the_curve(unseen, beats, answer):
    rows = np.array([100, 200, 300, 400])
    assert read_curve(rows, np.ones(4), np.array(unseen), beats_baseline=beats).startswith(answer)


def test_the_penguins_curve_rises_and_their_gaps_are_told_plainly():
    result = foldwise.fit(PENGUINS, "species", alpha=0.000264)
    curve = result.diagnostics.learning_curve
    assert curve[-1][2] > curve[0][2]
    assert "the validation loss rose" in words(report_html(result))
    said = " ".join(cautions(Check(result)))
    assert "2 rows have no measurements of 'bill_length_mm', 'bill_depth_mm'," in said
    assert not re.search(r"\[|penalty|worked out", said)


@pytest.mark.parametrize("target", ["species", "body_mass_g"])
def test_four_test_rows_give_intervals_that_make_sense(target):
    table = pl.read_csv(PENGUINS, null_values="NA").drop_nulls().sample(20, seed=1)
    page = words(report_html(fit(table, target, alpha=0.01)))
    assert "The scores rest on only 20 rows" in page
    if target == "species":
        low, high = map(float, re.search(r"Brier\D* \S+ (\S+) to (\S+)", page).groups())
        assert 0 <= low < high <= 2


def test_the_screen_tells_overlap_and_what_the_threshold_catches():
    result = fitted("binary", (1.6, -0.6), 0.97)
    screen, (_, (missed, caught)) = " ".join(repr(result).split()), result.test.confusion
    assert "'a' and 'b' overlap with other columns" in screen
    assert f"it finds {caught:.0f} of the {caught + missed:.0f} rows where 'y' is 'yes'" in screen


@pytest.mark.parametrize(("rows", "assumes_a_bell"), [(40, True), (2000, False)])
def test_the_qq_plot_says_what_the_intervals_rest_on(rows, assumes_a_bell):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    result = fit(pl.DataFrame({"x": x, "y": x + rng.exponential(size=rows)}), target="y")
    said = words(report_html(result))
    assert ("intervals assume that the dots follow the line" in said) == assumes_a_bell
    assert ("intervals follow the errors that were seen" in said) != assumes_a_bell
