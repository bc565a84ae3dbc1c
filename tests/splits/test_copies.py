"""Copies of rows stay together and add no certainty; rows alike by chance are left alone."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from pytest import approx
from samples import fit, fit_once

from foldwise.columns import distinct
from foldwise.splits import links
from foldwise.workflow import preparation


def noise(rows, seed=0, columns=3):
    values = np.random.default_rng(seed).normal(size=(rows, columns + 1))
    return pl.DataFrame(values, ["y", *(f"x{i}" for i in range(columns))], orient="row")


def parts(result):
    return result.splits.table()["part"].cast(pl.String).to_numpy()


def notes(result):
    return {note.code: note.message for note in result.notes}


def test_copies_stay_together_and_are_no_leak():
    table = pl.concat([noise(100)] * 12).with_row_index("id")
    result = fit(table, repeats=2)
    part = parts(result).reshape(12, 100)
    assert (part == part[0]).all()
    assert (part[0] == "test").sum() == 20
    assert notes(result).keys() == {"duplicates", "identifier"}
    assert notes(result)["duplicates"].startswith("1,100 of the 1,200 rows")


@pytest.mark.parametrize("listed", [4096, 64])
def test_an_oversampled_class_is_stratified_by_its_originals(listed, monkeypatch):
    monkeypatch.setattr(distinct, "_KEPT", listed)
    table = noise(1000).with_columns(y=np.where(np.arange(1000) < 30, "rare", "common"))
    original = np.r_[np.arange(1000), np.tile(np.arange(30), 20)]
    part = parts(fit(table[original], alpha=0.1))
    assert (part == part[original]).all()
    assert (part[:30] == "test").sum() == 6
    assert (part[30:1000] == "test").sum() == approx(194, abs=40)


@pytest.mark.parametrize("seed", range(3))
def test_dependent_categories_are_alike_by_chance(seed):
    rng = np.random.default_rng(seed)
    trait = rng.normal(size=(3000, 1))
    answers = np.round(trait + 0.6 * rng.normal(size=(3000, 7)))
    table = pl.DataFrame(answers, list("yabcdef"), orient="row").with_columns(g=2 * pl.col("a"))
    assert table.is_duplicated().mean() > 0.4
    assert "duplicates" not in notes(fit_once(table))


@pytest.mark.parametrize("form", ["labels", "dummies", "numbers"])
@pytest.mark.parametrize(("products", "rate"), [(12, 0.3), (200, 0.3), (200, 0.01)])
def test_columns_that_all_describe_a_product_are_not_copies(form, products, rate):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(products, 6))
    table = pl.DataFrame(values if form == "numbers" else values.round().astype(int).astype(str))
    table = table.to_dummies() if form == "dummies" else table
    table = table[rng.integers(0, products, 3000)].with_columns(y=rng.random(3000) < rate)
    assert "duplicates" not in notes(fit_once(table, alpha=1))


def test_a_target_computed_from_a_number_is_not_a_copy():
    inches = np.random.default_rng(0).normal(70, 9, 500).round()
    assert "duplicates" not in notes(fit_once({"inches": inches, "y": inches * 2.54}))


def test_one_common_row_is_not_a_copy():
    table = pl.concat([noise(200), noise(50) * 0])
    assert "duplicates" not in notes(fit_once(table))


@pytest.mark.parametrize(("columns", "step"), [(1, 1e-9), (4, 0.1), (5, 0.3), (24, 1)])
def test_a_doubled_table_is_found_if_its_columns_are_fine_or_many(columns, step):
    table = (noise(300, columns=columns) / step).select(pl.all().round())
    assert "duplicates" in notes(fit_once(pl.concat([table] * 2)))


def test_a_target_looked_up_from_a_label_is_not_a_copy():
    zone = np.arange(600) % 30
    table = pl.DataFrame({"zone": [f"z{z}" for z in zone], "y": np.sqrt(zone)})
    assert "duplicates" not in notes(fit_once(table))


def test_a_table_without_copies_is_not_read_again(monkeypatch):
    monkeypatch.setattr(preparation, "find_copies", lambda *_: pytest.fail("a further pass"))
    assert "duplicates" not in notes(fit_once(noise(200).with_row_index("id")))


@pytest.mark.parametrize("bytes_per_row", [128, 2**40])
def test_groups_that_share_a_row_are_joined(bytes_per_row, monkeypatch):
    original = np.r_[np.arange(300), np.arange(100)]
    table = noise(300)[original].with_columns(site=np.arange(400) // 10)
    plan = preparation.MemoryPlan(2**40 * 100.0)
    monkeypatch.setattr(preparation, "MemoryPlan", lambda _: plan)
    monkeypatch.setattr(links, "_BYTES_PER_ROW", bytes_per_row)
    result = fit(table, group="site", alpha=0)
    part = parts(result)
    assert (part == part[original]).all()
    assert (part[::10] == part.reshape(40, 10).T).all()
    assert "30 clusters" in result.model.inference.explanation


@pytest.mark.parametrize("option", ["fold_column", "time"])
@pytest.mark.parametrize("straddle", [False, True])
def test_the_users_splits_stand(option, straddle):
    order = np.arange(200) // 40 if straddle else np.arange(200) % 100 // 20
    table = pl.concat([noise(100)] * 2).with_columns(order=order)
    result = fit(table, drop="order", alpha=0, **{option: "order"})
    assert len(set(zip(parts(result), order, strict=True))) == 5
    assert ("both sides" in notes(result)["duplicates"]) is straddle


def test_the_same_however_the_table_is_cut(tmp_path):
    table = noise(5000).with_columns(kind=pl.Series(["a", "b", None, "c"] * 1250))
    table = pl.concat([table, table.head(2000)])
    for number, piece in enumerate(table.iter_slices(1700)):
        piece.write_parquet(tmp_path / f"{number}.parquet")
    whole, cut = fit(table, alpha=0), fit(tmp_path, alpha=0)
    assert (parts(whole) == parts(cut)).all()
    assert (parts(whole)[:2000] == parts(whole)[5000:]).all()
    assert cut.model.std_errors == approx(whole.model.std_errors)
    assert cut.test.scores["r2"].lower == approx(whole.test.scores["r2"].lower)


def test_errors_are_those_of_the_originals():
    table = noise(80)
    right = sm.OLS(table["y"].to_numpy(), sm.add_constant(table.drop("y").to_numpy()))
    found = fit_once(pl.concat([table] * 4)).model.std_errors
    assert list(found.values()) == approx(right.fit(cov_type="HC1").bse)


def test_errors_and_test_intervals_cover():
    slopes, losses = [], []
    for seed in range(45):
        times = np.random.default_rng(seed).integers(1, 9, 300)
        result = fit(noise(300, seed)[np.repeat(np.arange(300), times)], alpha=0, folds=0)
        model, rmse = result.model, result.test.scores["rmse"]
        slopes += [abs(b) < 1.97 * model.std_errors[n] for n, b in model.coefficients.items()]
        losses.append(rmse.lower < 1.01 < rmse.upper)
    assert 0.9 < np.mean(slopes) < 0.99
    assert np.mean(losses) > 0.85


@pytest.mark.parametrize(("copied", "method"), [(15, "classical"), (60, "cluster")])
def test_a_few_copies_leave_the_textbook_errors(copied, method):
    table = pl.concat([noise(500), noise(500).head(copied)])
    result = fit_once(table)
    assert "duplicates" in notes(result)
    assert result.model.inference.method == method
    if method == "classical":
        right = sm.OLS(table["y"].to_numpy(), sm.add_constant(table.drop("y").to_numpy())).fit()
        assert list(result.model.std_errors.values()) == approx(right.bse)
