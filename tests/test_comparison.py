"""`foldwise.compare`, against the rows' own differences and the fits' reported losses."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import foldwise
from foldwise.metrics.tally import bucket_of
from foldwise.tuning import leave_one_out


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 600
    x, other, firm = rng.normal(size=n), rng.normal(size=n), rng.integers(0, 60, n)
    columns = {
        "y": 50 + x * rng.normal(1, 1, 60)[firm] + rng.normal(size=n),
        "amount": rng.gamma(3, np.exp(x / 2)),
        "count": rng.poisson(np.exp(x / 2)),
        "yes": 1 * (x > rng.logistic(size=n)),
        "kind": np.array(["a", "b", "c"])[np.digitize(x + rng.logistic(size=n), [-1, 1])],
        "hits": rng.binomial(9, 1 / (1 + np.exp(-x))),
        "tries": rng.integers(9, 12, n),
        "w": rng.integers(1, 6, n),
        "day": rng.permutation(n),
        "part": np.resize(["1", "2", "3", "test"], n),
    }
    return pd.DataFrame(dict(columns, x=x, other=other, firm=firm))


def fit(data, formula, **options):
    return foldwise.fit(data, formula=formula, no_report=True, **{"alpha": 0, **options})


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("y", {}),
        ("y", {"weights": "w"}),
        ("y", {"counts": "w"}),
        ("y", {"group": "firm", "counts": "w"}),
        ("y", {"time": "day"}),
        ("y", {"folds": "loo"}),
        ("y", {"repeats": 3}),
        ("log(amount)", {}),
        ("yes", {"repeats": 2}),
        ("kind", {}),
        ("count", {"task": "poisson", "exposure": "w"}),
        ("count", {"task": "tweedie"}),
        ("amount", {"task": "gamma"}),
        ("hits", {"trials": "tries"}),
    ],
)
def test_against_an_empty_model_it_is_the_gain(data, target, options):
    a, b = (
        fit(data, f"{target} ~ other", alpha=1e12, **options),
        fit(data, f"{target} ~ x", **options),
    )
    found = foldwise.compare(a, b).to_dict()
    for part in ("validation", "test"):
        first, second = a.to_dict()[part], b.to_dict()[part]
        assert found[part]["value"] == approx(first["loss"] - second["loss"], rel=1e-9)
        if part == "test" or options.get("folds") != "loo":
            assert {key: found[part][key] for key in second["gain"]} == approx(second["gain"], 1e-4)


def squared_errors(result, actual):
    rows = result.held_out_predictions().to_pandas().query("part == 'test'")
    return pd.Series(np.square(actual[rows.row].to_numpy() - rows.iloc[:, -1].to_numpy()), rows.row)


def test_the_interval_is_the_jackknife_of_the_rows_differences(data):
    a, b = (fit(data, formula, weights="w") for formula in ["y ~ other", "y ~ x"])
    gaps = squared_errors(a, data.y) - squared_errors(b, data.y)
    bucket, w = bucket_of(gaps.index.to_numpy()), data.w[gaps.index]
    means = [np.average(gaps[bucket != k], weights=w[bucket != k]) for k in set(bucket)]
    reach = stats.t.ppf(0.975, len(means) - 1) * np.sqrt((len(means) - 1) * np.var(means))
    found, value = foldwise.compare(a, b).test, np.average(gaps, weights=w)
    assert (found.lower, found.value, found.upper) == approx((value - reach, value, value + reach))
    assert foldwise.compare(b, a).test.upper == approx(-found.lower)


@pytest.mark.parametrize(
    ("target", "first", "second"),
    [
        ("amount", {"formula": "log(amount) ~ x"}, {}),
        ("amount", {"formula": "sqrt(amount) ~ x"}, {"task": "gamma"}),
        ("count", {"task": "poisson"}, {"task": "tweedie"}),
        ("count", {"task": "tweedie", "power": 1.2}, {"task": "tweedie"}),
        ("yes", {}, {"task": "linear"}),
    ],
)
def test_other_scales_meet_in_the_users_units(data, target, first, second):
    same = {"formula": f"{target} ~ x", "fold_column": "part"}
    a, b = fit(data, **same | first), fit(data, **same | second)
    found = foldwise.compare(a, b)
    assert (found.loss, found.notes[0].code) == ("mean squared error", "scale")
    right = [squared_errors(own, data[target]).mean() for own in (a, b)]
    assert (found.test.a, found.test.b) == approx(right)


def test_the_positive_class_the_scale_of_weights_and_the_way_of_leaving_out_do_not_matter(
    data, monkeypatch
):
    same = {"fold_column": "part", "weights": "w"}
    a, b = (
        fit(data, "yes ~ x", **same),
        fit(data.assign(w=data.w / 7), "yes ~ x", positive=0, **same),
    )
    assert foldwise.compare(a, b).test.value == approx(0, abs=1e-7)
    same = {"folds": "loo", "test_size": 0}
    a = fit(data[:55], "y ~ other", **same)
    monkeypatch.setattr(leave_one_out, "_CHEAP_REFITS", 0)
    b = fit(data[:55], "y ~ x", **same)
    assert a.splits.by_row != b.splits.by_row
    right = a.validation.scores["loss"].value - b.validation.scores["loss"].value
    assert foldwise.compare(a, b).validation.value == approx(right)


def test_copies_widen_the_interval_even_where_the_fits_tell_them_differently(data):
    copied = pd.concat([data] * 6, ignore_index=True)

    def reach(table):
        fits = (fit(table, f, fold_column="part") for f in ["y ~ other + day", "y ~ x + day"])
        found = foldwise.compare(*fits)
        return found.validation.upper - found.validation.value, [n.code for n in found.notes]

    (wide, notes), (right, _) = reach(copied), reach(data)
    assert "duplicates" in notes
    assert wide == approx(right, rel=0.35)  # independent rows would give 0.41 of it
    with pytest.raises(foldwise.InputError, match="copies depends on the features"):
        foldwise.compare(fit(copied, "y ~ other + day"), fit(copied, "y ~ x + day"))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, {"seed": 1}, "seeds are 0 and 1"),
        (None, {"folds": 3}, "5 folds and 120 test rows, the other 3 folds"),
        (None, {"test_size": 0}, "same folds= and test_size="),
        (None, {"group": "firm"}, "same group="),
        (None, {"folds": 0, "test_size": 0}, "second fit has no folds and no test rows"),
        (None, {"formula": "amount ~ x"}, "different targets, 'y' and 'amount'"),
        (None, {"weights": "w"}, "weigh their rows differently"),
        (lambda t: t[1:], {}, "600 and 599 rows"),
        (lambda t: t[::-1], {}, "same values in the same rows"),
        (lambda t: t.assign(y=t.y + 0.01 * (t.index == 9)), {}, "same values in the same rows"),
        (lambda t: t.assign(x=t.x.where(t.w > 1)), {"missing": "drop"}, "leaves out other rows"),
    ],
)
def test_fits_that_do_not_match_are_refused(data, change, options, message):
    b = fit(change(data) if change else data, **{"formula": "y ~ x", **options})
    with pytest.raises(foldwise.InputError, match=message):
        foldwise.compare(fit(data, "y ~ x"), b)


def test_the_same_folds_are_not_enough(data):
    table = data.assign(part=np.array(["1", "2", "test"])[data.firm % 3])
    a = fit(table, "y ~ x", fold_column="part", weights="w")
    others = {"same group=": {"weights": "w", "group": "firm"}, "weigh": {"counts": "w"}}
    for message, options in others.items():
        with pytest.raises(foldwise.InputError, match=message):
            foldwise.compare(a, fit(table, "y ~ x", fold_column="part", **options))
    with pytest.raises(foldwise.InputError, match="got a Model"):
        foldwise.compare(a, a.model)


def test_the_command_compares_what_plain_fits_leave(data, run, tmp_path):
    data.rename(columns={"y": "<b>"}).to_csv("t.csv", index=False)
    for name in ("other", "x"):
        run("fit", "t.csv", "--target", "<b>", "--features", name, "--no-report", "--out", name)
    a, b = (foldwise.fit("t.csv", "<b>", features=[n], no_report=True) for n in ("other", "x"))
    right = foldwise.compare(a, b)
    found = json.loads(run("compare", "other", "x/model.json", "--json").stdout)
    assert found["test"] == approx(right.to_dict()["test"])
    assert foldwise.compare(a, "x").validation == right.validation
    screen = run("compare", "other", "x").stdout
    for words in ("B predicts better", "Choose on validation", f"{right.test.value:.4g}"):
        assert words in screen
    assert "<b>" not in right._repr_html_()
    whole = (file := tmp_path / "x" / "losses.json").read_text()
    faults = {
        whole[:90]: "damaged",
        whole.replace('"weight":[', '"weight":[1,'): "damaged",
        "{}": "fit the model again",
    }
    for text, message in faults.items():
        file.write_text(text)
        done = run("compare", "other", "x")
        assert (done.returncode, message in done.stderr) == (2, True)
    assert "did not write it" in run("fit", "t.csv", "--target", "x", "--out", "x").stderr
    assert "no folder" in run("compare", "other", "absent").stderr
