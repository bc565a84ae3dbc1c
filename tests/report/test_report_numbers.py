"""What the report draws, against statsmodels, scikit-learn and plain NumPy."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from pages_support import noisy
from samples import PENGUINS
from scipy import stats
from shaped_models import learned
from sklearn.calibration import calibration_curve
from sklearn.linear_model import Ridge

import foldwise
from foldwise.model.coefficients import coefficient_table
from foldwise.report.drawing.axes import Axis
from foldwise.report.drawing.charts import Chart
from foldwise.report.sections.averages import Averages
from foldwise.report.sections.class_charts import calibration
from foldwise.report.sections.coefficient_bars import comparable_reach
from foldwise.report.sections.error_charts import normal_quantiles


@pytest.mark.parametrize("classes", [0, 2])
def test_influence_matches_statsmodels(classes):
    table = noisy(150, classes=classes)
    x = sm.add_constant(table.drop("y").to_numpy())
    if classes:
        y = (table["y"] == "class 1").to_numpy()
        fitted = sm.GLM(y, x, sm.families.Binomial()).fit(tol=1e-13)
    else:
        fitted = sm.OLS(table["y"].to_numpy() + 1000, x).fit()
        table = table.with_columns(pl.col("y") + 1000)
    expected = fitted.get_influence()
    rows = np.argsort(-expected.cooks_distance[0])[:10]
    found = foldwise.fit(table, "y", alpha=0).diagnostics.influence
    assert [row.row for row in found] == rows.tolist()
    assert [row.cook_distance for row in found] == pytest.approx(expected.cooks_distance[0][rows])
    assert [row.leverage for row in found] == pytest.approx(expected.hat_matrix_diag[rows])
    assert [row.margin for row in found] == pytest.approx(x[rows] @ fitted.params)
    assert [row.actual for row in found] == pytest.approx(1.0 * fitted.model.endog[rows])


def test_training_losses_path_and_learning_curve_match_refits():
    table, alphas = noisy(200), [1.0, 0.01]
    result = foldwise.fit(table, "y", alpha=alphas, repeats=1)
    x, y, part = table.drop("y").to_numpy(), table["y"].to_numpy(), result.splits.table()["part"]
    losses, paths = np.zeros(2), np.zeros((2, 3))
    for fold in result.splits.validated:
        rows = (~part.is_in([fold, "test"])).to_numpy()
        scaled = stats.zscore(x[rows])
        for i, alpha in enumerate(alphas):
            ridge = Ridge(alpha * rows.sum()).fit(scaled, y[rows])
            losses[i] += np.mean((ridge.predict(scaled) - y[rows]) ** 2) / 5
            paths[i] += ridge.coef_ / 5
    extra = result.diagnostics
    assert extra.training_losses == pytest.approx(losses)
    assert extra.path[:, 0] == pytest.approx(paths)
    assert [rows for rows, _, _ in extra.learning_curve] == [32, 64, 96, 128]
    assert extra.learning_curve[-1][1:] == pytest.approx((losses[1], result.cv_loss))


@pytest.mark.parametrize("degree", [1, 2])
def test_comparable_intervals_match_a_fit_on_standardised_terms(degree):
    table = noisy(100, 2).with_columns(pl.col("x0") * 30 + 500)
    model = foldwise.fit(table, "y", features="x0", alpha=0, degree=degree, no_report=True).model
    powers = stats.zscore(table["x0"].to_numpy())[:, None] ** np.arange(1, degree + 1)
    fitted = sm.OLS(table["y"].to_numpy(), sm.add_constant(stats.zscore(powers))).fit()
    assert comparable_reach(model)[1:] == pytest.approx(
        (fitted.conf_int()[:, 1] - fitted.params)[1:]
    )


def test_a_levels_bar_agrees_with_its_printed_interval():
    model = foldwise.fit(PENGUINS, "body_mass_g", alpha=0.01, degree=2, no_report=True).model
    table = coefficient_table(model).with_columns(reach=comparable_reach(model))
    levels = table.filter(pl.col("term").str.starts_with("species"))
    assert levels["reach"].to_numpy() == pytest.approx((levels["upper"] - levels["lower"]) / 2)


def test_effects_are_the_models_own_predictions_averaged_over_the_rows():
    table = noisy(300, classes=2)
    result = foldwise.fit(table, formula="y ~ x0 * x1 + ns(x2, 3)", alpha=0, no_report=True)
    grid, effects = np.linspace(-1, 1, 3), Averages(result)
    for position, entry in enumerate(result.model.inputs):
        tables = (table.with_columns(pl.lit(x).alias(entry.column)) for x in grid)
        expected = [result.model.predict_table(rows)[:, -1].mean() for rows in tables]
        assert [*effects.predictions({position: grid}).values()] == [pytest.approx(expected)]


def test_importance_is_the_spread_of_each_columns_contribution():
    table = pl.read_csv(PENGUINS, null_values="NA").drop_nulls()
    result = foldwise.fit(table, "body_mass_g", no_report=True)
    shares = result.model.predict_table(table, contributions=True)
    model, expected = result.model, shares.drop("prediction", "contribution[Intercept]").std(ddof=0)
    names = (":".join(model.inputs[i].name for i in effect.inputs) for effect in model.importance)
    found = {f"contribution[{n}]": e.size for n, e in zip(names, model.importance, strict=True)}
    assert found == pytest.approx(
        {n: s for n, s in expected.row(0, named=True).items() if s > 1e-9}
    )


@pytest.mark.parametrize("task", ["linear", "multinomial"])
def test_a_shaped_models_bars_reach_as_far_as_its_intervals(task):
    model = learned(task)
    table = coefficient_table(model).with_columns(reach=comparable_reach(model))
    own = table.filter(term="b")
    sizes = np.abs(next(term.standardised for term in model.terms if term.name == "b"))
    expected = (own["upper"] - own["lower"]) / 2 / own["coefficient"].abs() * sizes
    assert own["reach"].to_numpy() == pytest.approx(expected.to_numpy())


def test_calibration_matches_scikit_learn():
    test = foldwise.fit(noisy(1000, classes=2), "y", alpha=0, no_report=True).test
    chances = stats.logistic.cdf(test.margins[:, 0])
    seen, predicted = calibration_curve(test.actual, chances, n_bins=10, strategy="quantile")
    assert np.array(calibration(test.curves[0], 10)) == pytest.approx(
        np.array([predicted, seen])[:, ::-1]
    )


def test_normal_quantiles():
    errors = np.array([3.0, -1, 0, 7])
    expected, seen = normal_quantiles(errors, np.ones(4))
    assert expected == pytest.approx(stats.norm.ppf([1 / 8, 3 / 8, 5 / 8, 7 / 8]))
    assert seen == pytest.approx(stats.zscore(np.sort(errors)))


def test_marks_and_ticks_land_on_their_values():
    chart = Chart("", Axis("", (10, 20)), Axis("", (0, 4)))
    chart.line([10, 12, np.nan], [1, 4, 2], "blue")
    drawing = chart.drawing()
    assert drawing.paths == [("line blue", "M0 750 200 0", "")]
    assert (20, "12") in drawing.x.placed


@pytest.mark.parametrize(
    "values", [[5, 5], [0, 0], [1.7e9, 1.7e9 + 1], [1e-30, 3e-30], [-1e80, 1e80]]
)
def test_ticks_differ_at_any_scale(values):
    labels = [label for _, label in Axis("").scale([np.array(values)]).ticks]
    assert len(set(labels)) == len(labels) > 1
