import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from samples import fit, fit_once, flat, houses, with_parts
from scipy.interpolate import CubicSpline

from foldwise import InputError


def sample(rows=300, seed=0):
    table = houses("linear", rows, seed, gaps=False)
    zone = np.random.default_rng(seed + 1).integers(1, 4, rows)
    return table.with_columns(zone=zone, price=(pl.col("y") / 4).exp())


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("y ~ area * kind", "area * kind"),
        ("y ~ area * age * kind", "area * age * kind"),
        ("y ~ area:age", "area:age"),
        ("y ~ kind + area:kind", "kind + area:kind"),
        ("y ~ kind / area", "kind / area"),
        ("y ~ kind * C(zone)", "kind * C(zone)"),
        ("y ~ (area + age + kind)^2 - area:age", "(area + age + kind)**2 - area:age"),
        ("y ~ . - price - zone", "area + age + kind"),
        (
            "y ~ log(area) + sqrt(age) + I(log(area)^2)",
            "np.log(area) + np.sqrt(age) + I(np.log(area)**2)",
        ),
        ("y ~ I(age^3)", "I(age**3)"),
        (
            "y ~ area * kind + poly(age, 2) + C(zone) - 1",
            "kind * area + age + I(age**2) + C(zone) - 1",
        ),
        ("y ~ 0 + area", "0 + area"),
        ("y ~ C(kind, ref='loft')", "C(kind, Treatment('loft'))"),
        ("y ~ 1", "1"),
    ],
)
def test_same_model_as_statsmodels(ours, theirs):
    table, new = sample(), sample(30, seed=5)
    expected, model = (
        smf.ols(f"y ~ {theirs}", table.to_pandas()).fit(),
        fit_once(table, formula=ours).model,
    )
    assert sorted(flat(model.coefficients)) == approx(sorted(expected.params))
    assert sorted(flat(model.std_errors)) == approx(sorted(expected.bse))
    assert model.predict(new) == approx(expected.predict(new.to_pandas()).to_numpy())


def test_terms_are_named_as_written():
    table = sample().rename({"area": "면적", "age": "house age"})
    model = fit_once(table, formula="y ~ 면적 * kind + poly(`house age`, 2) + log(면적)").model
    assert list(model.coefficients) == [
        "Intercept",
        "면적",
        "kind[house]",
        "kind[loft]",
        "house age",
        "house age^2",
        "log(면적)",
        "면적:kind[house]",
        "면적:kind[loft]",
    ]


@pytest.mark.parametrize(
    "formula", ["y ~ poly(area, 3) * kind + area:age", "y ~ area * age - 1", "y ~ ns(area, 3)"]
)
def test_a_missing_number_is_its_mean_inside_every_term(formula):
    table = houses("linear")
    filled = table.with_columns(
        pl.col("area").fill_null(strategy="mean"), gap=pl.col("area").is_null() * 1
    )
    result = fit_once(table, formula=formula, missing="impute")
    model = result.model
    assert model.score(table)["loss"].value == approx(result.final_loss)
    if "ns" not in formula:
        expected = fit_once(filled, formula=formula + " + gap", missing="impute").model
        assert model.predict(table) == approx(expected.predict(filled))
        assert sorted(flat(model.coefficients)) == approx(sorted(flat(expected.coefficients)))


def spline_predictions(train, new, df):
    knots = np.quantile(train["age"], np.linspace(0, 1, df + 1))
    curves = CubicSpline(knots, np.eye(df + 1), bc_type="natural")

    def basis(x):
        inside = np.clip(x, knots[0], knots[-1])
        return curves(inside) + curves(inside, 1) * (x - inside)[:, None]

    return basis(new) @ np.linalg.lstsq(basis(train["age"].to_numpy()), train["y"].to_numpy())[0]


@pytest.mark.parametrize("df", [1, 2, 5])
def test_natural_splines_learn_their_knots_in_each_fold(df):
    table, ages = with_parts(sample()), np.linspace(-30, 90, 25)
    result = fit(table, formula=f"y ~ ns(age, {df})", fold_column="part", alpha=0)
    assert result.model.predict({"age": ages}) == approx(spline_predictions(table, ages, df))
    losses = [*result.cv[0].fold_losses, result.test.scores["loss"].value]
    for part, loss in zip(["a", "b", "c", "test"], losses, strict=True):
        train, held = table.filter(~pl.col("part").is_in([part, "test"])), table.filter(part=part)
        errors = spline_predictions(train, held["age"].to_numpy(), df) - held["y"].to_numpy()
        assert loss == approx(np.mean(errors**2))


@pytest.mark.parametrize("name", ["log", "log2", "log10", "log1p", "sqrt"])
def test_a_transformed_target_comes_back_unbiased(name):
    table = sample()
    plain = fit_once(
        table.with_columns(t=getattr(np, name)(table["price"].to_numpy())),
        formula="t ~ area + kind",
    ).model
    z, residuals = (
        plain.predict(table),
        getattr(np, name)(table["price"].to_numpy()) - plain.predict(table),
    )
    inverse = {
        "log": np.exp,
        "log2": np.exp2,
        "log10": lambda v: 10**v,
        "log1p": np.expm1,
        "sqrt": np.square,
    }[name]
    found = fit_once(table, formula=f"{name}(price) ~ area + kind").model.predict_table(
        table, interval=0.9
    )
    assert found["prediction"].to_numpy() == approx(inverse(z[:, None] + residuals).mean(axis=1))
    assert found["upper"].to_numpy() == approx(
        inverse(plain.predict_table(table, interval=0.9)["upper"].to_numpy())
    )


def test_scores_are_given_on_both_scales():
    table = with_parts(sample())
    options = {"formula": "log(price) ~ area", "alpha": 0}
    result = fit(table, fold_column="part", **options)
    step_two = fit_once(table.filter(pl.col("part") != "test"), **options).model
    expected = step_two.score(table.filter(part="test"))["mae"]
    assert result.test.original_scores["mae"].value == approx(expected.value)
    assert result.test.original_scores["mae"].baseline == approx(expected.baseline)
    assert "on the scale of log(price)" in repr(result)


def test_the_log_of_a_negative_number_names_its_line(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n1,2\n2,3\n-4,5\n3,9\n")
    with pytest.raises(InputError, match="'x', line 4: log is not defined for the value -4"):
        fit(tmp_path / "t.csv", formula="y ~ log(x)")


@pytest.mark.parametrize(
    ("formula", "place", "words"),
    [
        ("y area", 3, "Expected ~"),
        ("y ~ aera", 5, "Did you mean 'area'"),
        ("y ~ area +", 11, "column's name"),
        ("y ~ open('notes.txt')", 5, "not a known function"),
        ("y ~ area^2", 9, "I\\(x\\^2\\)"),
        ("y ~ log(area + )", 16, "column's name"),
        ("y ~ poly(age, 99)", 15, "whole number"),
        ("y ~ house age", 5, "no column 'house'"),
        ("y ~ area; age", 9, "Join terms"),
        ("y ~ " + "(" * 500, 26, "nest"),
        ("y ~ " + "log(" * 500, 89, "nest"),
    ],
)
def test_errors_point_at_the_place(formula, place, words):
    with pytest.raises(InputError, match=f"character {place}: .*{words}"):
        fit(sample(), formula=formula)


def test_any_string_of_tokens_is_a_model_or_a_clear_error():
    rng, table, fitted = np.random.default_rng(0), sample(60), 0
    operands = [
        "area",
        "kind",
        "log(age)",
        "C(zone)",
        "ns(age, 2)",
        "poly(area, 2)",
        "1",
        "0",
        ".",
        "log(kind)",
        "y",
        "(",
    ]
    for _ in range(150):
        pairs = zip(rng.choice(list("++**:-/^"), 3), rng.choice(operands, 3), strict=True)
        try:
            result = fit_once(table, formula="y ~ age" + "".join(f" {a} {b}" for a, b in pairs))
        except InputError:
            continue
        fitted += 1
        assert result.model.score(table)["loss"].value == approx(result.final_loss, abs=1e-8)
    assert fitted > 20


def test_a_column_of_weights_is_not_quietly_fitted_as_a_number_inside_c():
    table = {"k": [1, 2, 3] * 10, "y": [float(i % 7) for i in range(30)]}
    with pytest.raises(InputError, match="'k' must be a number, so it cannot also be a label"):
        fit_once(pl.DataFrame(table), formula="y ~ C(k)", weights="k")
