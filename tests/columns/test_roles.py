import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import fit, fit_once, houses, noted

from foldwise import InputError

ORDER = np.random.default_rng(0).permutation(300)


@pytest.mark.parametrize(
    ("name", "values", "is_identifier"),
    [
        ("order", [f"A-{i}" for i in ORDER], True),
        ("comment", [f"free text number {min(i, 290)}" for i in ORDER], True),
        ("n", np.arange(1, 301), True),
        ("n", ORDER, True),
        ("ticket", np.arange(50_001, 50_301), True),
        ("customer_id", ORDER * 7 + 1000, True),
        ("고객번호", ORDER * 7 + 1000, True),
        ("day", np.arange(1, 301), False),
        ("경과일수", np.arange(300), False),
        ("day_id", np.arange(1, 301), True),
        ("income", ORDER * 7 + 1000, False),
        ("paid", ORDER * 7 + 1000, False),
        ("year", np.arange(1725, 2025), False),
        ("height", ORDER / 7, False),
    ],
)
def test_identifiers(name, values, is_identifier):
    table = houses("linear").with_columns(pl.Series(name, values))
    assert noted(fit_once(table), "identifier") == ({name} if is_identifier else set())
    assert not noted(fit_once(table, features=["age", name]), "identifier")
    assert not noted(fit_once(table.select(name, "y")), "identifier")


@pytest.mark.parametrize(
    ("task", "leak"),
    [
        ("linear", pl.col("y") * 1.1),
        ("linear", pl.col("y").exp()),
        ("binary", pl.col("y") * pl.col("age")),
        ("multinomial", "was " + pl.col("y")),
    ],
)
def test_leaks(task, leak):
    assert noted(fit(houses(task).sort("y").with_columns(after=leak)), "leak") == {"after"}


def test_labels_that_differ_in_case_or_spaces_are_one():
    table = houses("linear")
    typed = (
        pl.when(pl.int_range(300) % 7 == 0)
        .then(" " + pl.col("kind").str.to_uppercase())
        .otherwise("kind")
    )
    result = fit(table.with_columns(kind=typed))
    assert result.model.coefficients == approx(fit(table).model.coefficients)
    assert noted(result, "merged_labels") == {"kind"}


def test_numbers_can_be_labels_and_classes_sort_as_numbers():
    table = houses("multinomial").with_columns(
        pl.col("y").replace_strict({"low": 2, "mid": 10, "top": 1}), zip=ORDER % 3
    )
    model = fit_once(table, categorical="zip", task="logistic").model
    assert model.target.classes == ("1", "2", "10")
    assert "zip[2]" in model.coefficients["10"]
    assert set(model.predict(table.drop_nulls()).tolist()) == {1, 2, 10}


def test_columns_named_like_terms_stay_apart():
    table = houses("linear", gaps=False).select("y", x="area", Intercept="age")
    assert list(fit_once(table).model.coefficients) == ["Intercept", "x", "`Intercept`"]


def test_limits_are_refusals(monkeypatch):
    table = houses("linear").with_columns(
        shop=(ORDER % 100).astype(str), till=(ORDER // 3).astype(str)
    )
    monkeypatch.setattr("foldwise.design.design.MAX_TERMS", 5000)
    with pytest.raises(InputError, match="'shop:till' makes 10,000"):
        fit(table, formula="y ~ C(shop):C(till)")
    monkeypatch.setattr("foldwise.columns.profile.MAX_LEVELS", 50)
    with pytest.raises(InputError, match="'shop' has more than"):
        fit(table, categorical="shop")


def test_zeros_cannot_stand_in_for_the_intercept():
    with pytest.raises(InputError, match=r"No column is left.*same value"):
        fit({"x": [0.0] * 5, "y": [1.0, 2, 4, 3, 5]}, no_intercept=True)


@pytest.mark.parametrize(
    ("label", "is_alike"), [("Ｓeoul", False), ("seoul.", True), ("Suwon", False)]
)
def test_labels_that_look_alike_are_named(label, is_alike):
    result = fit({"city": ["Seoul", "Busan", label] * 10, "y": np.arange(30.0)})
    named = [label in note.message for note in result.notes if note.code == "similar_labels"]
    assert named == [True] * is_alike


@pytest.mark.parametrize(("start", "is_date"), [(20240301, True), (20240320, False)])
def test_numbers_that_spell_dates_are_named(start, is_date):
    result = fit_once(houses("linear").with_columns(sold=start + ORDER % 28))
    assert noted(result, "date") == ({"sold"} if is_date else set())


@pytest.mark.parametrize(("year", "is_doubtful"), [("55", True), ("24", False), ("2055", False)])
def test_two_digit_years_far_ahead_are_named(year, is_doubtful):
    born = [f"3/{14 + day}/{year}" for day in range(10)]
    assert bool(noted(fit_once({"born": born, "y": ORDER[:10]}), "century")) == is_doubtful


@pytest.mark.parametrize("role", [None, "target", "group"])
def test_labels_named_like_a_pattern(role):
    def predicted(name):
        table = houses("linear").with_columns(pl.Series(name, [f"k{i % 6}" for i in ORDER]))
        model = fit(table, alpha=1, **({role: name} if role else {})).model
        return model.predict(table.drop_nulls("area")).tolist()

    assert predicted("^a$") == predicted("a")
