import itertools

import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import fit, fit_once, houses, noted

from foldwise import InputError
from foldwise.splits.dealing import shuffle


def parts(result):
    return result.splits.table()["part"].to_numpy()


@pytest.mark.parametrize("count", [1, 2, 3, 16, 17, 1000])
def test_shuffle_is_a_permutation(count):
    assert sorted(shuffle(np.arange(count), count, seed=count)) == list(range(count))


def test_every_row_is_as_likely_to_land_anywhere():
    places = np.array([shuffle(np.arange(10), 10, seed) for seed in range(2000)])
    assert (places < 2).mean(axis=0) == approx(0.2, abs=0.035)


def test_classes_are_spread_evenly_and_the_seed_matters():
    table = houses("multinomial", 1000)
    first, other = parts(fit(table, alpha=1)), parts(fit(table, alpha=1, seed=1))
    for label in ["low", "mid", "top"]:
        own = first[table["y"].to_numpy() == label]
        assert (own == "test").sum() == round(0.2 * len(own))
        assert np.ptp(np.unique(own[own != "test"], return_counts=True)[1]) <= 1
    assert (first != other).mean() > 0.7


@pytest.mark.parametrize("task", ["linear", "binary"])
def test_groups_stay_whole_in_any_row_order(task):
    table = houses(task).with_columns(person=np.random.default_rng(0).integers(0, 40, 300))
    placed = [
        set(zip(t["person"], parts(fit(t, group="person")), strict=True))
        for t in (table, table.reverse())
    ]
    assert placed[0] == placed[1]
    assert len(placed[0]) == 40
    assert len({part for _, part in placed[0]}) == 6


def test_groups_take_the_flattery_out_of_a_panel():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(60), 8)
    x = rng.normal(size=480)
    y = x + 2 * rng.normal(size=60)[person] + rng.normal(size=480) / 2
    table = pl.DataFrame({"person": [f"p{i}" for i in person], "x": x, "y": y})
    shuffled, grouped = fit(table), fit(table, group="person")
    assert noted(shuffled, "repeated_subject") == {"person"}
    assert grouped.cv_loss > 5 * shuffled.cv_loss
    assert "60 clusters" in grouped.model.inference.explanation


def test_time_validates_only_on_later_rows():
    day = np.random.default_rng(0).integers(0, 40, 300)
    table = houses("linear", gaps=False).with_columns(day=day)
    result = fit(table, time="day", alpha=0)
    part, order = parts(result), ["train", "1", "2", "3", "4", "5", "test"]
    for earlier, later in itertools.pairwise(order):
        assert day[part == earlier].max() < day[part == later].min()
    for fold, loss in zip(order[1:-1], result.cv[0].fold_losses, strict=True):
        model = fit_once(table.filter(day < day[part == fold].min())).model
        assert loss == approx(model.score(table.filter(part == fold))["loss"].value)


def test_early_periods_that_lack_a_class_are_only_trained_on():
    table = houses("binary").with_columns(
        day=np.arange(300), y=pl.col("y") * (pl.int_range(300) > 70)
    )
    assert fit(table, time="day").splits.validated == ("2", "3", "4", "5")


def test_a_date_feature_is_pointed_out():
    table = houses("linear").with_columns(
        sold=pl.date_range(pl.date(2024, 1, 1), pl.date(2024, 10, 26))
    )
    assert noted(fit(table), "date") == {"sold"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"group": "gap"}, "'gap', row 1: the cell is empty"),
        ({"time": "kind"}, "dates or numbers"),
        ({"group": "kind", "fold_column": "half"}, "in different parts"),
        ({"fold_column": "copy"}, "never '0' in the rows outside fold '0'"),
    ],
)
def test_splits_that_cannot_work_are_explained(options, words):
    row = pl.int_range(300)
    table = houses("binary").with_columns(
        gap=pl.when(row > 0).then(row % 9), half=row % 2, copy="y"
    )
    with pytest.raises(InputError, match=words):
        fit(table, features="age", **options)
