"""A note says only what holds for this table and these splits."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from samples import fit, fit_once, houses, notes

from foldwise import InputError


def messages(result, code):
    return " ".join(note.message for note in notes(result, code))


@pytest.mark.parametrize(
    ("splits", "flattery"),
    [
        ({}, "shuffled folds flatter"),
        ({"folds": 0}, "shuffled test rows flatter"),
        ({"folds": 0, "test_size": 0}, None),
    ],
)
def test_only_splits_that_exist_flatter_the_model(splits, flattery):
    days = [date(2024, 1, 1) + timedelta(day * 7 % 90) for day in range(300)]
    table = houses("linear").with_columns(sold=pl.Series(days), user_id=np.arange(300) % 40)
    result = fit(table, alpha=0, **splits)
    subject, dates = messages(result, "repeated_subject"), messages(result, "date")
    assert "--group user_id" in subject
    if flattery:
        assert flattery in subject and f"{flattery} the model: use --time sold" in dates
    else:
        assert "flatter" not in subject and "standard errors are too small" in subject
        assert dates == "'sold' holds dates, used as days since 1970."


@pytest.mark.parametrize(
    ("column", "said", "unsaid"), [("age", "number", "label"), ("kind", "label", "number")]
)
def test_missing_cells_are_explained_for_the_kinds_that_have_them(column, said, unsaid):
    emptied = pl.when(pl.int_range(300) > 9).then(column).alias(column)
    message = messages(fit_once(houses("linear", gaps=False).with_columns(emptied)), "missing")
    assert f"10 in '{column}'. A missing {said}" in message and unsaid not in message


def policies():
    rng = np.random.default_rng(0)
    years, claims = rng.uniform(1, 3, 50), rng.poisson(2, 50)
    years[0] = claims[0] = 0
    return {"x": rng.normal(size=50), "years": years, "y": claims}


def test_missing_exposures_are_counted_apart_from_those_of_0():
    table = policies()
    table["years"][1:3] = np.nan
    result = fit_once(table, task="poisson", exposure="years", missing="drop")
    assert messages(result, "missing") == "Left out 2 rows with no 'years'."
    assert messages(result, "weights") == "Left out 1 row with 0 in 'years'."


def test_an_offset_of_no_size_is_sent_to_the_exposure():
    with pytest.raises(InputError, match="exposure= can replace the offset") as caught:
        fit_once(policies(), formula="y ~ x + offset(log(years))", task="poisson")
    assert "log1p" not in str(caught.value)


def test_no_family_is_advised_that_fixed_effects_would_refuse():
    rng = np.random.default_rng(0)
    table = {"x": rng.normal(size=200), "firm": np.arange(200) % 10, "y": rng.lognormal(size=200)}
    assert "--task gamma" in messages(fit_once(table, formula="y ~ x + C(firm)"), "family")
    assert not notes(fit_once(table, formula="y ~ x | firm"), "family")
