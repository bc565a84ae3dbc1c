import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace
from shaped_models import shaped, straight, table

import foldwise
from foldwise.inference.importance import Parts, UsedRows, measure_importance
from foldwise.model.schema import Shape, ShapeAxis
from foldwise.views.forms import describe_form
from foldwise.views.support import is_clear, is_doubtful, lone_slope

KNOTS = (-2.0, -1.0, 0.0, 1.0, 2.0)


def with_shape(task, axes, values, error=0.01):
    """A model of a, b, day, kind and side with no effect but this shape."""
    model = straight(table(300).drop_nulls("a"), task, target="y")
    zero = (0.0,) * model.margins
    terms = tuple(replace(t, weight=zero, coefficient=zero, std_error=zero) for t in model.terms)
    grids = np.array(values, float)
    shape = Shape("s", axes, grids.tolist(), np.eye(grids[0].size).tolist())
    errors = np.tile(np.r_[np.zeros(len(terms)), np.full(grids[0].size, error)], model.margins)
    inference = replace(model.inference, covariance_root=np.diag(errors).tolist())
    return Parts(replace(model, terms=terms, shapes=(shape,), inference=inference, unshrunk=None))


def test_a_date_is_told_as_a_date():
    axis = ShapeAxis(2, knots=(18_200.0, 18_262.0, 18_400.0))
    parts = with_shape("linear", (axis,), [[[0, 3, 1]]])
    assert describe_form(parts, (2,)) == "has a peak near 2020-01-01"


def test_of_several_classes_the_one_that_moves_most_is_told():
    curves = [[[0, 0.1, 0.2, 0.1, 0]], [[4, 1, 0, 1, 4]]]
    parts = with_shape("multinomial", (ShapeAxis(0, knots=KNOTS),), curves)
    assert describe_form(parts, (0,)) == "for 'r' against 'p': is U-shaped, lowest near 0"


def test_a_pair_of_numbers_says_which_way_they_work_together():
    axes = ShapeAxis(0, knots=KNOTS), ShapeAxis(1, knots=(1.0, 2.0, 3.0))
    grid = np.outer(KNOTS, [1, 0, -1])
    words = describe_form(with_shape("linear", axes, [grid]), (0, 1))
    assert words == "a higher a adds more where b is low"
    assert "each changes the other" in describe_form(with_shape("linear", axes, [grid], 5), (0, 1))
    spot = np.outer([0, 0, 0, -1, 0], [0, 1, 0])
    words = describe_form(with_shape("linear", axes, [spot]), (0, 1))
    assert words == "each changes the other's effect"  # only rows can show that a place exists


def test_a_pair_with_a_label_names_the_levels_that_differ():
    axes = ShapeAxis(4, levels=(0, 1, 2)), ShapeAxis(0, knots=KNOTS)
    parts = with_shape("linear", axes, [np.outer([0, -1, 1, 0], KNOTS)])
    assert describe_form(parts, (0, 4)) == "a higher a adds more for 'west' than for 'north'"


def direction(parts, inputs):
    """1 or -1 for a lone slope that is clearly not 0, else 0."""
    term = lone_slope(parts, inputs)
    return np.sign(term.standardised[0]) * is_clear(parts.model, term, 0) if term else 0


def test_slopes_and_levels_are_told_in_the_users_units():
    rng = np.random.default_rng(0)
    x, idle, side = rng.uniform(0, 900, 400), rng.normal(size=400), rng.choice(list("abc"), 400)
    y = x / 50 + 3 * (side == "b") - 2 * (side == "c") + rng.normal(0, 1e-3, 400)
    data = {"x": x, "idle": idle, "side": side, "y": y}
    parts = Parts(foldwise.fit(data, "y", alpha=0, folds=0, no_report=True).model)
    assert describe_form(parts, (0,)) == "straight, +0.02 per unit"
    assert describe_form(parts, (1,)) == "has no clear direction"
    assert describe_form(parts, (2,)) == "highest for 'b', lowest for 'c' (5 apart)"
    assert [direction(parts, (position,)) for position in range(3)] == [1, 0, 0]


def test_a_curves_band_holds_its_covariance_with_the_slope():
    model = replace(shaped("linear"), unshrunk=None)
    curve, x = model.shapes[1], np.array(model.shapes[1].axes[0].knots)
    root, names = np.array(model.inference.covariance_root), [term.name for term in model.terms]
    slope = root[names.index("log(b)")] / model.inputs[1].scale
    bends = np.transpose(curve.basis)[: len(x)] @ root[len(names) + 2 : len(names) + 4]
    expected = np.linalg.norm(np.outer(x - model.inputs[1].mean, slope) + bends, axis=1)
    assert np.linalg.norm(Parts(model).noise(1, x)[:, 0], axis=1) == pytest.approx(expected)


@pytest.mark.parametrize(("error", "doubtful"), [(0.1, False), (5.0, True)])
def test_two_classes_differ_by_their_own_errors_beside_a_shape(error, doubtful):
    model = with_shape("multinomial", (ShapeAxis(0, knots=KNOTS),), np.ones((2, 1, 5))).model
    terms, root = list(model.terms), np.array(model.inference.covariance_root)
    at = [term.name for term in terms].index("b")
    terms[at] = replace(terms[at], weight=(-1.0, 1.0), std_error=(9.0, 9.0))
    root[len(root) // 2 + at, 0] = error
    inference = replace(model.inference, covariance_root=root.tolist())
    parts = Parts(replace(model, terms=tuple(terms), inference=inference))
    assert is_doubtful(parts, (1,)) == doubtful


@pytest.mark.filterwarnings("ignore::foldwise.model.model.DataWarning")
def test_the_size_of_a_curve_or_a_pair_is_the_spread_of_its_contribution():
    model, rows = shaped("binary"), table(300)
    shares = model.predict_table(rows, contributions=True)
    typed = rows.with_columns(pl.col("day").cast(pl.Float64))
    found = measure_importance(model, UsedRows(typed, np.ones(300)))
    assert len(found) == 10
    for effect in found:
        name = ":".join(model.inputs[position].column for position in effect.inputs)
        assert effect.size == pytest.approx(shares[f"contribution[{name}]"].std(ddof=0))


def test_a_label_that_matters_only_in_a_few_rows_says_so():
    rng = np.random.default_rng(0)
    roof = np.r_[["clay"] * 3, rng.choice(["tar", "slate"], 397)]
    data = {"roof": roof, "y": -50 * (roof == "clay") + rng.normal(size=400)}
    parts = Parts(foldwise.fit(data, "y", alpha=0, folds=0, no_report=True).model)
    assert describe_form(parts, (0,)) == "comes from rare levels, above all 'clay'"
