"""What people are shown of counts, amounts and shares, against hand sums and statsmodels."""

import re

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from pages_support import MARKUP, words
from samples import fit, fit_once

import foldwise
from foldwise import export
from foldwise.report import report_html
from foldwise.report.sections.averages import Averages
from foldwise.report.sections.rate_charts import RankedRates, rate_charts
from foldwise.terminal.model_screen import model_screen
from foldwise.terminal.output import as_text

POISSON = {"task": "poisson", "exposure": "size"}


def rates(kind="poisson", rows=300):
    random = np.random.default_rng(0)
    x, size = random.normal(size=rows), random.integers(1, 9, rows)
    mean = np.exp(0.5 * x - 0.3)
    y = {
        "poisson": random.poisson(size * mean),
        "overdispersed": random.poisson(size * random.gamma(1, mean)),
        "gamma": random.gamma(2, size * mean / 2),
        "trials": random.binomial(size, mean / (1 + mean)),
    }[kind]
    return pl.DataFrame({"x": x, "size": size, "y": y})


def test_tenths_and_lorenz_curve_by_hand():
    # In order: a rate of 1 with size 5 and total 4; 2 with 10 and 20, from two rows; 4, 5 and 26.
    ranked = RankedRates.pooled(*np.array([[4.0, 2, 1, 2], [5, 4, 5, 6], [26, 2, 4, 18]]))
    predicted, actual, error = ranked.tenths()
    assert predicted == pytest.approx([1, 1, 1.5, 2, 2, 2, 2, 3, 4, 4])
    assert actual == pytest.approx([0.8, 0.8, 1.4, 2, 2, 2, 2, 3.6, 5.2, 5.2])
    assert error[[0, 4]] == pytest.approx([0.4 * 1 / 2, 0.2 * np.hypot(6, 6) / 2])
    assert np.array(ranked.lorenz()) == pytest.approx(
        np.array([[0, 0.25, 0.75, 1], [0, 0.08, 0.48, 1]])
    )
    assert ranked.gini() == pytest.approx(1 - 2 * (0.01 + 0.14 + 0.185))


def test_one_prediction_for_all_has_no_gini_whatever_the_order_of_the_rows():
    ranked = RankedRates.pooled(np.full(20, 0.3), np.ones(20), np.arange(20.0))
    assert ranked.gini() == 0
    assert ranked.tenths()[1] == pytest.approx(9.5)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("poisson", POISSON),
        ("poisson", {"task": "poisson", "target": None, "formula": "y ~ x + offset(log(size))"}),
        ("trials", {"trials": "size"}),
    ],
)
def test_held_out_rows_are_ordered_by_rate_and_weighed_by_size(kind, options):
    table = rates(kind)
    result = fit_once(table, **options, test_size=0.3)
    x, size, y = table[result.test.rows].sort("x").to_numpy().T  # the rate rises with x
    units = np.repeat(y / size, 10 * size.astype(int))  # ten pieces for each unit of size
    ranked = RankedRates.of(result.model, result.test)
    predicted, actual, _ = ranked.tenths()
    assert actual == pytest.approx(units.reshape(10, -1).mean(axis=1))
    assert predicted.sum() / actual.sum() == pytest.approx(result.test.scores["balance"].value)
    gini = (np.sign(x[:, None] - x) * np.outer(y, size)).sum() / (y.sum() * size.sum())
    assert ranked.gini() == pytest.approx(gini)
    page = words(report_html(result))
    assert f"Gini {round(gini, 3)}" in page
    assert "Predicted and actual, by tenth" in page
    assert not any(word in page for word in ("Q-Q", "RMSE", "Log loss", "Linear"))


def test_held_out_rows_with_no_event_have_no_lorenz_curve():
    table = rates().with_columns(y=pl.col("y") * (pl.int_range(300) < 240), at=pl.int_range(300))
    result = fit_once(table, **POISSON, time="at", test_size=0.2)
    assert len(list(rate_charts(result.model, result.test, 60))) == 1
    assert "Lorenz curve)" not in words(report_html(result))


@pytest.mark.parametrize("kind", ["poisson", "gamma", "trials"])
def test_influential_rows_are_those_of_statsmodels(kind):
    table = rates(kind)
    x, size, y = table.to_numpy().T
    x, families = sm.add_constant(x), sm.families
    once = {"alpha": 0, "folds": 0, "test_size": 0}
    if kind == "trials":
        result = foldwise.fit(table, "y", trials="size", **once)
        expected = sm.GLM(np.c_[y, size - y], x, families.Binomial()).fit(tol=1e-12)
    else:
        result = foldwise.fit(table, "y", task=kind, exposure="size", **once)
        family = families.Poisson() if kind == "poisson" else families.Gamma(families.links.Log())
        expected = sm.GLM(y, x, family, exposure=size).fit(tol=1e-12)
    leverage = expected.get_hat_matrix_diag(observed=False)
    squares = expected.resid_pearson**2
    cook = squares * leverage / (1 - leverage) ** 2 / (2 * squares.sum() / 298)
    found = result.diagnostics.influence
    top = np.argsort(-cook)[:10]
    assert [row.row for row in found] == top.tolist()
    assert [row.cook_distance for row in found] == pytest.approx(cook[top], 1e-5)
    assert [row.leverage for row in found] == pytest.approx(leverage[top], 1e-5)
    actual, predicted = y[top[0]], expected.mu[top[0]]
    shown = f"{actual:.4g} {predicted:.4g}"
    shown = f"{actual / size[top[0]]:.0%} {predicted:.0%}" if kind == "trials" else shown
    assert f"{top[0] + 1} {shown}" in words(report_html(result))


@pytest.mark.parametrize("task", ["poisson", "linear", None])
def test_a_curve_is_the_prediction_for_one_unit_of_exposure_or_the_rows_offsets(task):
    table, x = rates(), np.array([-1.0, 2])
    options, size = POISSON, 1.0
    if task:
        options = {"task": task, "target": None, "formula": "y ~ x + offset(log(size))"}
        size = np.exp(table["size"].log().mean()) if task == "linear" else table["size"].mean()
    result = fit_once(table, **options)
    average, expected = Averages(result), result.model.predict({"x": x, "size": [size] * 2})
    assert average.predictions({0: x})["y"] == pytest.approx(expected)
    low, high = average.bands(0, x)["y"]
    assert ((low < expected) & (expected < high)).all()


def test_the_words_of_a_rate():
    result = fit(rates(), "y", **POISSON, alpha=0)
    ratio = f"{np.exp(result.model.coefficients['x']):.4g}"
    for shown in (" ".join(repr(result).split()), words(report_html(result))):
        assert "overall rate, times each row's 'size'" in shown
        assert "the mean of 'y' per unit of 'size' is multiplied by its rate ratio" in shown
        assert ratio in shown
        assert "times as much" not in shown
    assert repr(result).startswith("Poisson regression of y per unit of size")
    assert "from 1 column." in words(report_html(result))


@pytest.mark.parametrize("task", ["linear", "logistic"])
def test_the_baseline_keeps_an_offset(task):
    table = rates().with_columns(y=pl.col("y") > 3) if task == "logistic" else rates()
    result = fit(table, None, formula="y ~ x + offset(log(size))", alpha=0)
    for shown in (" ".join(repr(result).split()), words(report_html(result))):
        assert "predicts from the offset 'log(size)' and one constant" in shown
        assert "always" not in shown.lower().replace("a model always", "")
    assert "A simple guess goes by 'log(size)' alone." in shown
    assert bool(re.search(r"AUC \S+ \S+ to \S+ –", shown)) == (task == "logistic")  # no baseline


def test_the_chart_of_tenths_counts_as_the_lift_table_does():
    result = fit(rates(), task="poisson", exposure="size", alpha=0)
    chart = next(rate_charts(result.model, result.test, result.rows["test"]))
    drawn = chart._marks[0].y
    assert drawn == pytest.approx([tenth.predicted for tenth in result.test.lift], rel=0.01)


@pytest.mark.parametrize(("se", "advice"), [("classical", "leave out --se"), (None, "for that")])
def test_overdispersion_is_told(se, advice):
    table = rates("overdispersed")
    x, size, y = table.to_numpy().T
    squares = sm.GLM(y, sm.add_constant(x), sm.families.Poisson(), exposure=size).fit().pearson_chi2
    result = fit_once(table, **POISSON, se=se)
    for shown in (" ".join(repr(result).split()), words(report_html(result))):
        assert f"The counts vary {squares / 298:.3g} times as much" in shown
        assert advice in shown


def test_the_name_of_an_exposure_stays_text():
    result = fit(rates().rename({"size": MARKUP}), "y", task="poisson", exposure=MARKUP, alpha=0)
    assert "<img" not in report_html(result) + export.to_markdown(result.model)
    assert "&amp" not in export.to_latex(result.model).replace(r"\&", "")
    assert MARKUP in as_text(model_screen(result.model))
