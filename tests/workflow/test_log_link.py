"""The open linear model's log link."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from samples import fit

import foldwise
from foldwise.export import to_markdown, to_sql


def prices(seed, rows=1500):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.uniform(-1, 1, (rows, 5)), columns=list("abcde"))
    mean = 100 * np.exp(data.sum(axis=1) * 0.7 + np.square(data.a))
    return data.assign(y=mean * rng.gamma(100, 0.01, rows)), mean


@pytest.fixture(scope="module")
def result():
    return foldwise.fit(prices(0)[0], "y")


def test_products_get_a_log_link_and_are_still_scored_by_squared_error(result):
    data, found = prices(0)[0], result.to_dict()
    assert (found["task"], found["link"], found["shapes"]["pairs"]) == ("linear", "log", [])
    assert "link" in {note.code for note in result.notes}
    assert found["coefficients"]["b"] == approx(0.7, abs=0.03)
    held = result.test
    assert held.actual == approx(data.y[held.rows])
    assert found["test"]["loss"] == approx(np.mean((held.actual - np.exp(held.margins[:, 0])) ** 2))
    baseline = data.y.drop(held.rows).mean()
    assert found["test"]["baseline_loss"] == approx(np.mean((held.actual - baseline) ** 2))
    assert result.final_loss == approx(np.mean((data.y - result.model.predict(data)) ** 2), 1e-4)
    assert result.cv_loss == approx(found["validation"]["loss"])


def test_new_rows_are_predicted_scored_and_covered(result, tmp_path):
    result.save(tmp_path)
    model, (new, mean) = foldwise.load(tmp_path), prices(1)
    found = model.predict_table(new, interval=0.9).to_pandas()
    assert np.median(abs(found.prediction / mean - 1)) < 0.02
    assert new.y.between(found.lower, found.upper).mean() == approx(0.9, abs=0.03)
    assert model.score(new)["loss"].value == approx(np.mean((new.y - found.prediction) ** 2))
    assert "with a log link" in repr(result)
    for shown in (repr(result), to_markdown(model), to_markdown(model, style="journal")):
        assert "atio" in shown and "ate ratio" not in shown
    assert "RMSE" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.filterwarnings("ignore::foldwise.DataWarning")
def test_a_far_value_meets_the_ceiling_in_sql_too(result):
    data, database = prices(0)[0], sqlite3.connect(":memory:")
    new = data[:20].assign(b=np.r_[1e6, data.b[1:20]])
    new.to_sql("data", database)
    predicted = result.model.predict(new)
    assert predicted.max() <= 2.1 * data.y.max()
    assert [row[0] for row in database.execute(to_sql(result.model))] == approx(predicted)


def test_the_estimator_predicts_through_the_link():
    from foldwise.sklearn import AdditiveRegressor

    data = prices(0, 700)[0]
    fitted = AdditiveRegressor().fit(x := data.drop(columns="y"), data.y)
    assert fitted.model_.target.link == "log"
    assert fitted.predict(x) == approx(fitted.model_.predict(x))


def test_sums_keep_the_identity_even_with_growing_noise():
    data = prices(2)[0]
    mean = 10 + 3 * data.b + 3 * data.c + 4 * np.square(data.a)
    data["y"] = mean * np.random.default_rng(3).gamma(400, 1 / 400, len(data))
    assert foldwise.fit(data, "y", no_report=True).model.target.link is None


@pytest.mark.parametrize("options", [{"shapes": "curves"}, {"time": "e"}, {"se": "classical"}])
def test_where_it_is_not_tried(options):
    assert foldwise.fit(prices(0, 600)[0], "y", no_report=True, **options).model.target.link is None


def test_a_log_link_is_named_in_comparisons_and_brings_no_fear_of_negative_predictions(result):
    straight = foldwise.fit(prices(0)[0], "y", shapes="none", no_report=True)
    assert "family" in {note.code for note in straight.notes}
    assert "family" not in {note.code for note in result.notes}
    assert foldwise.compare(result, straight).a.startswith("linear with a log link, 5 columns")


@pytest.fixture(scope="module")
def parted():
    return prices(0, 900)[0].assign(part=np.resize(["1", "2", "test"], 900))


def test_a_negative_target_among_the_test_rows_does_not_choose_the_link(parted):
    refund = parted.assign(y=parted.y.mask(parted.index == 2, -5))
    one, other = (fit(own, fold_column="part") for own in (parted, refund))
    assert other.model.target.link == "log" and other.cv_loss == approx(one.cv_loss)


def test_far_test_rows_are_scored_as_they_are_predicted(parted):
    data, is_test = parted.copy(), parted.part == "test"
    data.loc[is_test, ["b", "c", "d"]] *= 4
    found = fit(data, fold_column="part")
    alone = fit(data[~is_test], fold_column="part").model
    assert alone.predict(data[is_test]).max() == approx(alone.target.ceiling)
    loss = np.mean((alone.predict(data[is_test]) - data.y[is_test]) ** 2)
    assert found.test.scores["loss"].value == approx(loss, rel=1e-3)
