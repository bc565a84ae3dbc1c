import datetime as dt

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from pytest import approx
from samples import fit, notes

import foldwise
from foldwise import InputError
from foldwise.report.repeating import shell_command
from foldwise.views.step_summaries import step_summaries

FAMILIES = {
    "linear": sm.families.Gaussian(),
    "logistic": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
}


def panel(task="linear", people=12, days=60):
    """In no order. The last person joins only on the last three days."""
    rng = np.random.default_rng(0)
    person, day = np.divmod(rng.permutation(people * days), days)
    x = rng.normal(size=len(day))
    z = 0.6 * x + 0.4 * rng.normal(size=people)[person] + day / days
    y = {
        "linear": z + rng.normal(size=len(z)),
        "logistic": (z + rng.logistic(size=len(z)) > 0.5) * 1,
        "poisson": rng.poisson(np.exp(z)),
    }[task]
    table = pl.DataFrame({"person": person, "day": day, "x": x, "y": y})
    return table.filter((person < people - 1) | (day >= days - 3))


def parts(result):
    return result.splits.table()["part"].to_numpy()


def refit_loss(table, task, train, held):
    x, y = sm.add_constant(table["x"].to_numpy()), table["y"].to_numpy()
    mean = sm.GLM(y[train], x[train], FAMILIES[task]).fit().predict(x[held])
    return FAMILIES[task].deviance(y[held], mean) / held.sum() / (1 + (task == "logistic"))


@pytest.mark.parametrize("gap", [0.5, 3, 14])  # no rows, part of a period, and several periods
@pytest.mark.parametrize("task", FAMILIES)
def test_every_loss_is_that_of_a_refit_without_the_gap(task, gap):
    table = panel(task)
    result = fit(table, formula="y ~ x", task=task, alpha=0, time="day", gap=gap)
    day, part, found = table["day"].to_numpy(), parts(result), result.to_dict()
    helds = [part == name for name in ["1", "2", "3", "4", "5", "test"]]
    trains = [day < day[held].min() - gap for held in helds]
    *folds, test = (refit_loss(table, task, *masks) for masks in zip(trains, helds, strict=True))
    assert found["cv"][0]["fold_losses"] == approx(folds, rel=1e-5)
    pooled = np.average(folds, weights=np.sum(helds[:-1], axis=1))
    assert found["validation"]["loss"] == approx(pooled, rel=1e-5)
    assert found["test"]["loss"] == approx(test, rel=1e-6)
    between = ~trains[-1] & ~helds[-1]
    assert ((part == "gap") == between).all()
    counts = [found["rows"][name] for name in ("used", "train", "gap", "test")]
    assert counts == [len(table), trains[-1].sum(), between.sum(), helds[-1].sum()]
    everything = np.ones(len(table), bool)
    assert result.final_loss == approx(refit_loss(table, task, everything, everything))
    first, second, *_ = step_summaries(result)
    assert second.strips[""][0] == ("train", trains[-1].sum())
    for strip, train, held in zip(first.strips.values(), trains, helds, strict=False):
        assert strip[0] == ("train", train.sum())
        assert strip[-2] == ("validate", held.sum())
        assert sum(rows for _, rows in strip) == len(table)


@pytest.mark.parametrize("model", [{}, {"formula": "y ~ ns(x, 3)"}, {"formula": "y ~ s(x)"}])
def test_nothing_in_the_gap_reaches_the_held_out_scores(model):
    table = panel().drop("person").with_columns(y=pl.col("y") + pl.col("x") ** 2)
    first = fit(table, time="day", gap=4, **model)
    in_gap = pl.Series(1.0 * (parts(first) == "gap"))
    changed = table.with_columns(x=pl.col("x") + 0.5 * in_gap, y=pl.col("y") + 2 * in_gap)
    second = fit(changed, time="day", gap=4, **model)
    assert second.cv_loss == approx(first.cv_loss)
    assert second.validation.scores["loss"].value == approx(first.cv_loss, rel=1e-4)
    assert second.test.scores["loss"].value == approx(first.test.scores["loss"].value)
    assert second.final_loss != approx(first.final_loss)


@pytest.mark.parametrize("gap", ["1w", "168h", 7, dt.timedelta(days=7)])
def test_spans_of_dates(gap):
    table = panel()
    dated = table.with_columns(pl.col("day").cast(pl.Date))
    by_date, by_number = (
        fit(own, formula="y ~ x", time="day", gap=span) for own, span in [(dated, gap), (table, 7)]
    )
    assert (parts(by_date) == parts(by_number)).all()
    assert by_date.cv_loss == approx(by_number.cv_loss)
    assert "77 rows before each fold and 77 rows before" in notes(by_date, "gap")[0].message


def test_time_splits_a_panel_and_groups_cluster_it():
    table = panel()
    stated = {"formula": "y ~ x", "alpha": 0, "time": "day"}
    result = fit(table, group="person", se="cluster", **stated)
    assert (parts(result) == parts(fit(table, **stated))).all()
    expected = sm.OLS(table["y"].to_numpy(), sm.add_constant(table["x"].to_numpy())).fit(
        cov_type="cluster", cov_kwds={"groups": table["person"].to_numpy()}
    )
    assert list(result.model.std_errors.values()) == approx(expected.bse)
    tested = result.rows["test"]
    assert f"{tested - 3} of the {tested} test rows" in notes(result, "panel")[0].message
    untested = fit(table, group="person", test_size=0, gap=2, **stated)
    held = (parts(untested) != "train").sum()
    assert f"{held - 3} of the {held} validation rows" in notes(untested, "panel")[0].message


def test_a_panels_score_intervals_allow_for_its_groups():
    table = panel().with_columns(y=pl.col("y") + 3 * pl.col("person"))
    by_time, by_group = (
        fit(table, formula="y ~ x", time="day", group=group).test.scores["loss"]
        for group in (None, "person")
    )
    assert by_group.upper - by_group.lower > 3 * (by_time.upper - by_time.lower)


def test_a_fold_whose_only_positive_rows_lie_in_its_gap_is_not_scored():
    table = panel("logistic")
    stated = {"formula": "y ~ x", "alpha": 0.1, "time": "day", "gap": 3}
    start = table.filter(parts(fit(table, **stated)) == "1")["day"].min()
    result = fit(table.with_columns(y=pl.col("y") * (pl.col("day") >= start - 3)), **stated)
    assert result.splits.validated == ("2", "3", "4", "5")


def test_copies_within_a_time_are_not_parted_by_a_gap():
    table = pl.concat([panel()] * 2)
    [note] = notes(fit(table, alpha=0, time="day", group="person", gap=3), "duplicates")
    assert "stay on one side" in note.message


def test_the_report_and_the_same_answer_from_disk(tmp_path):
    panel().write_csv(path := tmp_path / "panel.csv")
    options = {"alpha": 0, "time": "day", "group": "person", "gap": 8}
    result = foldwise.fit(path, "y", out=tmp_path / "out", **options)
    assert "--gap 8" in shell_command(result)
    assert "A gap kept" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    sizes = [rows for rows, *_ in result.diagnostics.learning_curve]
    assert len(sizes) > 2
    assert sizes == sorted(set(sizes))
    streamed = fit(path, memory_limit="1GB", **options)
    assert streamed.cv_loss == approx(result.cv_loss)
    assert streamed.notes == result.notes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gap": 1}, "needs --?time|needs time"),
        ({"time": "day", "gap": -1}, "negative"),
        ({"time": "day", "gap": "7d"}, "'day' holds numbers"),
        ({"time": "day", "gap": 100}, "to train on before the test rows"),
        ({"time": "day", "gap": 30}, "to train on before any fold"),
        ({"time": "day", "group": "day"}, "same column"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(InputError, match=message):
        fit(panel(), **options)


def test_a_long_panel_in_order_of_person_shows_all_its_times(monkeypatch):
    monkeypatch.setattr("foldwise.columns.profile._TIME_SAMPLE", 1000)
    row = np.arange(2000)
    x, y = np.random.default_rng(0).normal(size=(2, 2000))
    result = fit(pl.DataFrame({"wave": row % 4, "x": x, "y": y}), alpha=0, time="wave")
    assert parts(result).tolist() == ["train", "1", "2", "test"] * 500
