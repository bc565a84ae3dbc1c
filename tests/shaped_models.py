"""Models with made-up or learned curves and pairs, and rows that reach every part of them."""

from datetime import date, timedelta
from functools import cache

import numpy as np
import polars as pl
from msgspec.structs import replace

import foldwise
from foldwise.model.schema import Shape, ShapeAxis

KINDS = ["flat", "house", "loft", "villa", None]
CODE = -12.0


def table(rows, seed=0, reach=1):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "a": np.where(rng.random(rows) < 0.1, np.nan, reach * rng.normal(size=rows)),
            "b": np.exp(reach * rng.normal(size=rows)),
            "day": [date(2020, 1, 1) + timedelta(int(d)) for d in reach * rng.normal(0, 99, rows)],
            "kind": [KINDS[i] for i in rng.integers(0, len(KINDS), rows)],
            "side": rng.choice(["east", "west", "north"], rows),
        }
    ).fill_nan(None)


def new_rows(model):
    """With gaps, codes, unseen levels, values beyond the knots, and values on them."""
    rows = table(120, seed=1, reach=2)
    knots = sorted({k for s in model.shapes for x in s.axes if x.input == 0 for k in x.knots})
    return rows.with_columns(
        rows["a"].scatter(range(len(knots)), knots).scatter([50, 60, 61], [None, CODE, CODE]),
        rows["kind"].scatter([3, 40, 41], "yurt"),
        rows["side"].scatter([5, 41], [None, "south"]),
        rows["b"].scatter([7, 50], None),
        rows["day"].scatter([8, 50], None),
    )


def straight(rows, task, classes="pqr", **options):
    y = np.random.default_rng(2).normal(size=len(rows))
    y = {"linear": y, "binary": y > 0, "multinomial": np.resize(list(classes), len(y))}[task]
    options = {"alpha": 0.1, "folds": 0, "test_size": 0, "no_report": True, **options}
    return foldwise.fit(rows.with_columns(y=y), **options).model


def with_shapes(model, axes_of_each):
    """Each shape errs in two ways, and everything in the model errs together."""
    rng = np.random.default_rng(3)

    def rows(values):
        return tuple(map(tuple, values.tolist()))

    def shape(axes):
        size = model.margins, *[1, *(axis.size for axis in axes)][-2:]
        name = f"s({', '.join(model.inputs[axis.input].name for axis in axes)})"
        values = rng.normal(0, 0.3, size)
        return Shape(
            name, axes, tuple(map(rows, values)), rows(rng.normal(size=(2, values[0].size)))
        )

    shapes = tuple(map(shape, axes_of_each))
    root = rng.normal(0, 0.02, ((len(model.terms) + 2 * len(shapes)) * model.margins, 6))
    inference = replace(model.inference, covariance_root=rows(root))
    return replace(model, shapes=shapes, inference=inference, unshrunk=None)


def number_axis(position, count, low=-2.0, high=2.0, apart=()):
    knots = np.random.default_rng([position, count]).uniform(low, high, count)
    return ShapeAxis(position, knots=tuple(sorted(knots.tolist())), apart=apart)


@cache
def shaped(task):
    """Curves of a number, a logarithm and a date, and every kind of pair.

    `a` has a limit and a code. Missing cells have places of their own on some axes.
    """
    model = straight(table(300), task, formula="y ~ a + log(b) + day + kind + side")
    assert [entry.column for entry in model.inputs] == ["a", "b", "day", "kind", "side"]
    model = replace(model, inputs=(replace(model.inputs[0], limits=(None, 1.0)), *model.inputs[1:]))
    a, b = number_axis(0, 5, apart=(CODE, None)), number_axis(1, 2)
    day = number_axis(2, 4, 18_100, 18_400, apart=(None,))
    kind, side = ShapeAxis(3, levels=(4, 0, 2)), ShapeAxis(4, levels=(0, 1, 2))
    curves = [number_axis(0, 17, apart=(CODE,)), number_axis(1, 3, apart=(None,))]
    curves.append(number_axis(2, 9, 18_100, 18_400))
    pairs = [(a, b), (a, day), (a, kind), (side, day), (kind, side)]
    return with_shapes(model, [*((axis,) for axis in curves), *pairs])


@cache
def largest():
    """25 curves of 40 knots and 30 pairs of 13 × 13 for four classes, and rows for them."""
    rng = np.random.default_rng(4)
    rows = pl.DataFrame(rng.normal(size=(200, 25)))
    model = straight(rows, "multinomial", target="y", classes="pqrs")
    curves = [(number_axis(i, 40),) for i in range(25)]
    pairs = [(number_axis(i % 25, 13), number_axis((i + 1 + i // 25) % 25, 13)) for i in range(30)]
    return with_shapes(model, curves + pairs), rows


@cache
def learned(task):
    """What a default fit finds in a table with curves, pairs and a code."""
    rows, rng = table(1500), np.random.default_rng(5)
    a, b = rows["a"].fill_null(0).to_numpy(), np.log(rows["b"].to_numpy())
    season = np.sin(rows["day"].cast(pl.Float64).to_numpy() / 40)
    is_loft = (rows["kind"] == "loft").fill_null(False).to_numpy()
    z = 2 * (np.sin(2 * a) + a * b + season + 2 * is_loft * season) + rng.logistic(size=len(a))
    is_coded = np.arange(len(a)) % 20 == 0
    z = np.where(is_coded, 3 * b + rng.logistic(size=len(a)), z)
    rows = rows.with_columns(rows["a"].scatter(np.flatnonzero(is_coded), CODE))
    y = {
        "linear": z,
        "binary": z > 0,
        "multinomial": np.array(list("pqr"))[np.digitize(z, [-2, 2])],
    }
    model = foldwise.fit(rows.with_columns(y=y[task]), "y", folds=3, no_report=True).model
    assert {len(shape.axes) for shape in model.shapes} == {1, 2}
    assert any(axis.apart == (CODE, None) for s in model.shapes if s.axes[1:] for axis in s.axes)
    return model
