"""`score --by`, against `score` on each group's rows and against the truth of a simulation."""

import json
from datetime import date, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import fit_once
from scipy import special
from statsmodels.stats.proportion import proportion_confint

from foldwise import InputError

CASES = {
    "size": {},
    "yes": {},
    "kind": {},
    "grade": {"task": "ordinal"},
    "high": {"task": "quantile", "quantile": 0.8},
    "claims": {"task": "poisson", "exposure": "years"},
    "visits": {"task": "negbin"},
    "cost": {"task": "gamma"},
    "wins": {"trials": "games"},
}


def sample(rows, seed=0):
    """With the true mean of some targets, as `mean_...`."""
    rng = np.random.default_rng(seed)
    x, years, games = rng.normal(size=rows), rng.uniform(0.2, 2, rows), rng.integers(1, 9, rows)
    chance, rate = special.expit(x - 1), np.exp(x / 2 - 1)
    grade = np.digitize(x + rng.logistic(size=rows), [-1, 1])
    return pl.DataFrame(
        {
            **{"x": x, "years": years, "games": games, "w": rng.integers(1, 4, rows)},
            "area": rng.choice(["zone 10", "zone 2", "", "Busan"], rows),
            **{"size": 3 * x + rng.normal(size=rows), "mean_size": 3 * x},
            **{"yes": rng.random(rows) < chance, "mean_yes": chance},
            **{"grade": grade, "kind": np.array(["a", "b", "c"])[grade]},
            "high": x + rng.normal(size=rows),
            **{"claims": rng.poisson(rate * years), "mean_claims": rate * years},
            **{"visits": rng.poisson(3 * rate * rng.gamma(2, 0.5, rows)), "mean_visits": 3 * rate},
            **{"cost": rate * rng.gamma(2, 0.5, rows), "mean_cost": rate},
            **{"wins": rng.binomial(games, chance), "mean_wins": chance * games},
        }
    )


@cache
def model_of(target):
    return fit_once(sample(400, seed=1), formula=f"{target} ~ x", **CASES[target]).model


def grouped(cells):
    table = sample(len(cells)).with_columns(g=pl.Series(cells))
    return dict(model_of("size").score(table, by="g")["g", "rows"].rows())


@pytest.mark.parametrize("target", CASES)
def test_each_group_is_scored_as_its_rows_alone(target, tmp_path):
    model, table = model_of(target), sample(240)
    how = {"counts" if target in ("yes", "claims") else "weights": "w"}
    for part, rows in enumerate(table.iter_slices(100)):
        rows.write_parquet(tmp_path / f"{part}.parquet")
    found = model.score(tmp_path, by="area", **how)
    assert found["area"].to_list() == ["Busan", "zone 2", "zone 10", None]
    for line in found.to_dicts():
        rows = table.filter(area=line["area"] or "")
        alone = {name: score.value for name, score in model.score(rows, **how).items()}
        assert {name: line[name] for name in alone} == approx(alone)
        assert line["rows"] == len(rows)
        w, y, suffix = rows["w"].to_numpy(), rows[target].to_numpy(), ""
        size = w @ rows[{"claims": "years", "wins": "games"}.get(target, "x")].to_numpy()
        size = size if target in ("claims", "wins") else w.sum()
        predicted = model.predict(rows)
        if classes := model.target.classes:
            suffix = f"[{classes[-1]}]" * (len(classes) > 2)
            y, predicted = y.astype(str) == classes[-1], model.predict_proba(rows)[:, -1]
        elif target == "high":
            y, predicted = y < predicted, np.full(len(y), 0.8)
        elif target == "wins":
            predicted = predicted * rows["games"].to_numpy()
        right = size, w @ y / size, w @ predicted / size
        assert (line["weight"], line[f"observed{suffix}"], line[f"predicted{suffix}"]) == approx(
            right
        )


@pytest.mark.parametrize("target", ["size", "yes", "claims", "visits", "cost", "wins"])
def test_intervals_cover_the_true_mean(target, monkeypatch):
    monkeypatch.setattr("foldwise.model.review.group_scores.summarise", lambda *_, **__: {})
    table = sample(200 * 60).with_columns(g=pl.format("g{}", pl.int_range(pl.len()) // 60))
    found = model_of(target).score(table, by="g", weights="w")
    totals = (table["w"] * table[f"mean_{target}"]).to_numpy().reshape(200, 60).sum(axis=1)
    truth = totals / found["weight"]
    covered = (found["observed_lower"] <= truth) & (truth <= found["observed_upper"])
    assert 0.91 <= covered.mean() <= 0.99


def test_known_intervals_and_small_groups():
    table = sample(105).with_columns(g=pl.int_range(105) // 100, claims=0)
    large, small = model_of("yes").score(table, by="g").to_dicts()
    right = proportion_confint(table["yes"][:100].sum(), 100, method="wilson")
    assert (large["observed_lower"], large["observed_upper"]) == approx(right)
    assert large["auc_lower"] < large["auc"] < large["auc_upper"]
    assert {small[name] for name in small if name.endswith(("_lower", "_upper"))} == {None}
    upper = model_of("claims").score(table, by="g")["observed_upper"][0]
    assert upper == approx(-np.log(0.025) / table["years"][:100].sum(), rel=1e-3)


@pytest.mark.parametrize("target", ["size", "claims"])
def test_a_counted_row_is_that_many_rows(target):
    table, names = sample(100), ["weight", "observed", "observed_lower", "observed_upper"]
    repeated = table[np.repeat(np.arange(100), table["w"])]
    found = model_of(target).score(table, by="area", counts="w")[names]
    assert found.to_numpy() == approx(model_of(target).score(repeated, by="area")[names].to_numpy())


@pytest.mark.parametrize(
    ("step", "count", "first", "rows"),
    [
        (1, 10, "2024-01-01", 1),
        (1, 70, "2024-W01", 7),
        (1, 366, "2024-01", 31),
        (31, 6, "2024-01", 1),
        (10, 110, "2024-Q1", 10),
        (30, 130, "2024", 13),
    ],
)
def test_dates_become_periods(step, count, first, rows):
    days = [date(2024, 1, 1) + timedelta(step * at) for at in range(count)]
    found = grouped([str(day) for day in reversed(days)])
    assert next(iter(found.items())) == (first, rows)


def test_times_stay_on_their_own_clock():
    assert grouped(["2024-03-01T02:00+09:00", "2024-03-02T02:00+09:00"]) == {
        "2024-03-01": 1,
        "2024-03-02": 1,
    }


def test_numbers_and_labels_become_groups():
    assert list(grouped([10.0, 2.5, None, 10.0]).items()) == [("2.5", 1), ("10", 2), (None, 1)]
    assert grouped([None, None]) == {None: 2}
    ranges = ["under 20", "20 to under 40", "40 to under 60", "60 to under 80", "80 or more"]
    assert list(grouped(np.arange(100)).items()) == [(name, 20) for name in ranges]
    assert grouped([0] * 900 + list(range(1, 31))) == {"under 1": 900, "1 or more": 30}
    assert grouped(["Seoul", "seoul ", "Seoul", "Busan"]) == {"Busan": 1, "Seoul": 3}
    assert list(grouped(pl.Series(["high", "low"], dtype=pl.Enum(["low", "high"])))) == [
        "low",
        "high",
    ]
    assert grouped(["1", "2"] * 100 + ["X"]) == {"1": 100, "2": 100, "X": 1}
    with pytest.raises(InputError, match="over 200 values"):
        grouped([f"id{at}" for at in range(201)])
    for by in ("X", "yes"):  # a feature, and the target
        assert model_of("yes").score(sample(100), by=by)["rows"].sum() == 100


def test_the_command(run):
    model_of("kind").save("model.json")
    sample(200).rename({"area": "rows"}).with_columns(
        pl.col("rows").replace("Busan", "=1+1")
    ).write_csv("new.csv")
    words = "score", "model.json", "new.csv"
    screen = run(*words, "--by", "rows", "--out", "groups.csv").stdout
    assert "Observed against predicted" in screen and "(missing)" in screen
    saved = pl.read_csv("groups.csv")
    assert saved["rows (input)"][0] == "'=1+1"
    groups = json.loads(run(*words, "--by", "rows", "--json").stdout)["groups"]
    assert [line["observed[b]"] for line in groups] == approx(saved["observed[b]"].to_list())
    assert "Give --by" in run(*words, "--out", "groups.csv").stderr
    assert "being read" in run(*words, "--by", "rows", "--out", "new.csv").stderr
