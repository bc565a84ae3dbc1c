"""`s(x)` and `s(x, z)` in formulas."""

from contextlib import closing

import numpy as np
import pytest
from pytest import approx

import foldwise
from foldwise.engine.places.local import Local
from foldwise.engine.places.source import Progress
from foldwise.options import Options
from foldwise.reading import ReadOptions, open_table
from foldwise.workflow.preparation import prepare

RNG = np.random.default_rng(0)
TABLE = {
    "kind": RNG.choice(["a", "b", "c"], 60).tolist(),
    "x": RNG.uniform(1, 5, 60),
    "z": RNG.normal(size=60),
    "zone": RNG.integers(1, 4, 60),
    "same": np.ones(60),
    "y": RNG.normal(size=60),
}


def design_of(right_side):
    with (
        closing(Local(Progress(), lambda *_: 2**30)) as place,
        open_table(TABLE, ReadOptions.given(), None) as raw,
    ):
        return prepare(raw, Options(formula=f"y ~ {right_side}"), place).design


@pytest.mark.parametrize(
    ("written", "straight", "shapes"),
    [
        ("s(x)", "x", ["x"]),
        ("z + s(log(x))", "z + log(x)", ["log(x)"]),
        ("s(x, z) + s(z, x) + s(x)", "x + z", ["x", "z", "x z"]),
        ("s(kind, x)", "kind + x", ["x", "x kind"]),
        ("s(kind, C(zone))", "kind + C(zone)", ["kind zone"]),
        ("s(x, zone) + C(zone)", "x + C(zone)", ["x", "x zone"]),
        (". + s(z)", ".", ["z"]),
        (". + s(z) - s(z)", ".", []),
        ("s(x) + s(z) - s(x)", "z", ["z"]),
        ("x * z + s(x, z) - s(z, x)", "x * z", []),
        ("s(x, same) + s(same) + s(kind, same)", "x + kind", ["x"]),
    ],
)
def test_what_a_formula_gains(written, straight, shapes):
    design = design_of(written)
    inputs = [entry.name for entry in (*design.numbers, *design.labels)]
    assert design.names == design_of(straight).names
    assert [" ".join(inputs[at] for at in shape) for shape in design.shapes] == shapes


@pytest.mark.parametrize(
    ("written", "options", "message"),
    [
        ("s(kind)", {}, "'kind' holds labels"),
        ("s(C(zone))", {}, "'zone' holds labels"),
        ("s(x, k=5)", {}, "takes only columns"),
        ("s(x, 5)", {}, "takes only columns"),
        ("s(x, by=kind)", {}, r"write s\(x, z\)"),
        ("s(x, z, kind)", {}, "one column or two"),
        ("s(x, log(x))", {}, "two different columns"),
        ("s(ns(x, 3))", {}, "finds the curve itself"),
        ("s(I(x^2))", {}, "finds the curve itself"),
        ("s()", {}, "Expected a column"),
        ("s(x", {}, r"Expected \)"),
        ("log(s(x))", {}, "cannot be used here"),
        ("s(x) * kind", {}, "cannot be multiplied"),
        ("kind:s(x)", {}, "cannot be multiplied"),
        ("s(x) / kind", {}, "cannot be multiplied"),
        ("(s(x) + z)^2", {}, "cannot be multiplied"),
        ("s(y)", {}, "is the target"),
        ("s(x) - 1", {}, "needs an intercept"),
        ("s(x)", {"no_intercept": True}, "needs an intercept"),
        ("s(x)", {"firth": True}, "with firth=True"),
        ("s(x)", {"solver": "gd"}, 'with solver="gd"'),
        ("s(x)", {"l1_ratio": [0, 0.5]}, "with l1_ratio="),
        ("s(x)", {"degree": 2}, "with degree="),
        ("s(x)", {"shapes": "none"}, 'with shapes="none"'),
    ],
)
def test_mistakes(written, options, message):
    with pytest.raises(foldwise.InputError, match=message):
        foldwise.fit(TABLE, formula=f"y ~ {written}", **options)


def trial(effect, rows=1200):
    """A table, and the mean of its target: the effect, and half of `e`."""
    rng = np.random.default_rng(1)
    table = dict(zip("abe", rng.uniform(-2, 2, (3, rows)), strict=True))
    table |= {"kind": rng.choice(["p", "q", "r"], rows), "site": rng.choice(["u", "v"], rows)}
    table |= {"dose": np.exp(table["a"]), "day": (table["a"] * 300).astype("datetime64[D]")}
    truth = effect(table) + 0.5 * table["e"]
    return {**table, "y": truth + rng.normal(0, 0.3, rows)}, truth


def wave(table):
    return np.sin(2 * table["a"])


@pytest.mark.parametrize(
    ("written", "effect", "curves", "pairs"),
    [
        ("s(a)", wave, ["a"], []),
        ("s(a)", lambda t: t["a"], ["a"], []),
        ("s(log(dose))", wave, ["dose"], []),
        ("s(day)", wave, ["day"], []),
        ("s(a) + ns(b, 4)", lambda t: wave(t) + t["b"] ** 2 / 2, ["a"], []),
        ("s(a) + b * kind", lambda t: wave(t) + t["b"] * (t["kind"] == "q"), ["a"], []),
        ("s(b, a)", lambda t: wave(t) + t["a"] * t["b"], ["a", "b"], [["a", "b"]]),
        ("s(a, kind)", lambda t: wave(t) * (t["kind"] == "q"), ["a"], [["a", "kind"]]),
        (
            "s(kind, site)",
            lambda t: (t["kind"] == "q") & (t["site"] == "u"),
            [],
            [["kind", "site"]],
        ),
    ],
)
def test_a_known_truth_is_found(written, effect, curves, pairs):
    table, truth = trial(effect)
    result = foldwise.fit(table, formula=f"y ~ {written} + e", alpha=0, folds=3, no_report=True)
    found = result.to_dict()
    assert (found["shapes"]["curves"], found["shapes"]["pairs"]) == (curves, pairs)
    assert np.mean((result.model.predict(table) - truth) ** 2) < 0.008
    assert result.cv_loss == found["validation"]["loss"] == approx(0.3**2, rel=0.2)
    assert result.model.coefficients["e"] == approx(0.5, abs=0.025)
    assert result.model.std_errors["e"] == approx(0.3 / np.sqrt(1200 * 4 / 3), rel=0.1)


def test_a_curve_in_the_log_odds():
    table, truth = trial(wave, 3000)
    table["y"] = 2 * truth > np.random.default_rng(2).logistic(size=3000)
    model = foldwise.fit(table, formula="y ~ s(a) + e", folds=0, test_size=0).model
    assert np.abs(model.predict_proba(table)[:, 1] - 1 / (1 + np.exp(-2 * truth))).mean() < 0.025


@pytest.mark.parametrize(("unpenalised", "slope"), [(None, 0.25), ("e", 0.5)])
def test_the_other_terms_stay_straight_and_keep_their_penalty(unpenalised, slope):
    """Ridge divides the slope of an independent column by 1 + alpha."""
    table, _ = trial(lambda t: wave(t) + 0.2 * t["b"] ** 2)
    model = foldwise.fit(
        table, formula="y ~ s(a) + b + e", alpha=1, unpenalised=unpenalised, folds=0
    ).model
    assert model.coefficients["e"] == approx(slope, abs=0.025)
    low, middle, high = model.predict({"a": [0.0] * 3, "b": [-1.0, 0, 1], "e": [0.0] * 3})
    assert middle == approx((low + high) / 2)


@pytest.mark.filterwarnings("ignore::foldwise.DataWarning")
def test_beyond_the_rows_only_the_straight_part_carries_on():
    model = foldwise.fit(trial(wave)[0], formula="y ~ s(a)", folds=0).model
    assert np.diff(model.predict({"a": [3.0, 4.0]})) == approx([model.coefficients["a"]])
