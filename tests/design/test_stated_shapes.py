"""`s(x)` and `s(x, z)` in formulas."""

from contextlib import closing

import numpy as np
import pytest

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
