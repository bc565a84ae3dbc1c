import json

import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace
from pytest import approx
from samples import predictions
from scipy.interpolate import RegularGridInterpolator
from scipy.special import expit, logit, ndtri, softmax
from shaped_models import learned, new_rows, shaped, table

import foldwise
from foldwise.model.schema import ErrorQuantiles

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.DataWarning")
TASKS = ["linear", "binary", "multinomial"]


def by_scipy(model, shape, rows, field="values"):
    """(rows, grids). A label, or a value that stands apart, is read as a number on a knot."""
    grids, points, seen = [], [], np.ones(len(rows))
    in_leap_year = pl.date(2020, pl.col("day").dt.month(), pl.col("day").dt.day())
    rows = rows.with_columns((in_leap_year.dt.ordinal_day() - 1).alias("day.season"))
    for axis in shape.axes:
        entry = model.inputs[axis.input]
        cells = rows[entry.column]
        if axis.knots:
            x = cells.cast(pl.Float64)
            x = x.log() if entry.transforms else x
            x = (x if None in axis.apart else x.fill_null(entry.mean)).clip(*entry.limits)
            apart = {value: axis.knots[-1] + at for at, value in enumerate(axis.apart, 1)}
            grids.append([*axis.knots, *apart.values()])
            inside = x.clip(axis.knots[0], axis.knots[-1])
            points.append([apart.get(*both) for both in zip(x, inside, strict=True)])
        else:
            own = [entry.levels[i] for i in axis.levels]
            grids.append(range(len(own) + 1))
            points.append([own.index(cell) if cell in own else len(own) for cell in cells])
            seen *= [cell in entry.levels for cell in cells]
    values = [np.reshape(grid, list(map(len, grids))) for grid in getattr(shape, field)]
    found = RegularGridInterpolator(grids, np.stack(values, axis=-1))(np.column_stack(points))
    return found * seen[:, None]


def margins(model, rows):
    found = model.predict_table(rows, contributions=True)
    ends = [f"\\[{name}\\]" for name in model.target.classes[1:]] if model.margins > 1 else [""]
    return np.column_stack([found.select(f"^contribution.*{e}$").sum_horizontal() for e in ends])


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("make", [shaped, learned])
def test_shapes_are_added_to_the_terms(make, task):
    model = make(task)
    rows = new_rows(model)
    z = margins(replace(model, shapes=()), rows)
    z = z + sum(by_scipy(model, shape, rows) for shape in model.shapes)
    expected = z if task == "linear" else softmax(np.c_[0 * z[:, 0], z], axis=1)
    assert predictions(model, rows) == approx(expected, abs=1e-11)
    assert model.predict_table(rows[:0], interval=0.9, contributions=True).height == 0


def test_a_long_table_is_predicted_and_scored_with_its_shapes():
    model = shaped("linear")
    rows = new_rows(model)
    expected, long = np.tile(model.predict(rows), 300), pl.concat([rows] * 300)
    assert model.predict(long) == approx(expected, abs=1e-12)
    assert model.score(long.with_columns(y=expected + 2))["rmse"].value == approx(2)


@pytest.mark.parametrize("make", [shaped, learned])
def test_a_dictionary_of_cells_gets_what_its_table_gets(make):
    model = make("linear")
    rows = new_rows(model)[45:65]
    assert [model.predict([row])[0] for row in rows.to_dicts()] == approx(model.predict(rows))


def test_a_curve_joins_its_column_and_a_pair_has_its_own_contribution():
    model = shaped("linear")
    rows = new_rows(model)
    found = model.predict_table(rows, contributions=True)
    straight = replace(model, shapes=()).predict_table(rows, contributions=True)
    effects = ["a", "b", "day", "a:b", "a:day", "a:kind", "day:side", "kind:side"]
    for effect, shape in zip(effects, model.shapes, strict=True):
        name = f"contribution[{effect}]"
        added = found[name] - straight.get_column(name, default=0)
        assert added.to_numpy() == approx(by_scipy(model, shape, rows)[:, 0], abs=1e-11)


def test_contributions_add_up_for_each_class():
    model = shaped("multinomial")
    found = model.predict_table(new_rows(model), contributions=True)
    z = [found.select(f"^contribution.*\\[{c}\\]$").sum_horizontal() for c in "qr"]
    chances = softmax(np.column_stack([np.zeros(len(found)), *z]), axis=1)
    assert chances == approx(model.predict_proba(new_rows(model)))


def covariances(model, rows):
    """(rows, margins, margins). A term's column is what a model of that term alone predicts."""

    def column(term):
        terms = [replace(own, weight=(float(own is term),) * model.margins) for own in model.terms]
        return margins(replace(model, terms=tuple(terms), shapes=()), rows)[:, :1]

    bases = [by_scipy(model, shape, rows, "basis") for shape in model.shapes]
    x = np.hstack([*map(column, model.terms), *bases])
    noise = x @ np.reshape(model.inference.covariance_root, (model.margins, x.shape[1], -1))
    return np.einsum("jir,kir->ijk", noise, noise)


def with_inference(model, **changes):
    changes = {"degrees_of_freedom": None, "unseen_variances": {}, **changes}
    return replace(model, inference=replace(model.inference, **changes))


@pytest.mark.parametrize("task", ["linear", "binary"])
def test_intervals_hold_the_covariance_of_terms_and_shapes(task):
    model = with_inference(shaped(task), error_quantiles=None)
    rows, noise = new_rows(model), (model.inference.residual_sd or 0) ** 2
    ends = model.predict_table(rows, interval=0.9).select("lower", "upper").to_numpy()
    width = np.diff(ends if task == "linear" else logit(ends))[:, 0]
    assert (width / 2 / ndtri(0.95)) ** 2 - noise == approx(covariances(model, rows).ravel(), 1e-5)


def test_the_errors_of_classes_go_together():
    model = with_inference(shaped("multinomial"))
    rows = new_rows(model)
    found, chances = model.predict_table(rows, interval=0.9), model.predict_proba(rows)
    # The log odds of q are z_q − log(1 + exp(z_r)).
    slopes = np.c_[np.ones(len(rows)), -chances[:, 2] / (1 - chances[:, 1])]
    sd = np.sqrt(np.einsum("ij,ijk,ik->i", slopes, covariances(model, rows), slopes))
    assert found["upper[q]"].to_numpy() == approx(expit(logit(chances[:, 1]) + ndtri(0.95) * sd))


def test_held_out_errors_give_intervals_with_or_without_a_covariance():
    known = ErrorQuantiles((0.05, 0.5, 0.95), (0.0,), ((-1.0, 0.0, 3.0),), False)
    model = with_inference(shaped("linear"), residual_sd=0.5, error_quantiles=known, statistics={})
    rows = new_rows(model)
    found = model.predict_table(rows, interval=0.9)
    stretch = np.sqrt(1 + covariances(model, rows).ravel() / 0.25)
    assert (found["upper"] - found["prediction"]).to_numpy() == approx(3 * stretch)
    found = with_inference(model, covariance_root=()).predict_table(table(5), interval=0.9)
    assert (found["prediction"] - found["lower"]).to_numpy() == approx(np.ones(5))


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("make", [shaped, learned])
def test_shapes_are_saved_whole_with_a_row_to_a_line(make, task, tmp_path):
    model = make(task)
    model.save(tmp_path / "m.json")
    assert foldwise.load(tmp_path / "m.json") == model
    lines = {line.strip(" ,") for line in (tmp_path / "m.json").read_text("utf-8").splitlines()}
    for shape in model.shapes:
        assert {json.dumps(row) for grid in (*shape.values, shape.basis) for row in grid} <= lines
    [axis] = model.shapes[0].axes
    assert json.dumps({"input": 0, "knots": axis.knots, "apart": axis.apart}) in lines


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda s: s[0].update(axes=[]), "wrong inputs in s.a."),
        (lambda s: s[0]["axes"][0].update(input=5), "wrong inputs"),
        (lambda s: s[0]["axes"][0].update(input=-5), "wrong inputs"),
        (lambda s: s[3]["axes"][1].update(input=0), "wrong inputs"),
        (lambda s: s[3]["axes"].append(s[5]["axes"][1]), "wrong inputs"),
        (lambda s: s[0]["axes"][0].update(input=3), "knots for the label kind"),
        (lambda s: s[5]["axes"][1].update(input=1), "levels for the number"),
        (lambda s: s[0]["axes"][0]["knots"].reverse(), "wrong knots"),
        (lambda s: s[1]["axes"][0].update(knots=[1, 1, 2]), "wrong knots"),
        (lambda s: s[1]["axes"][0].update(knots=[1]), "wrong knots"),
        (lambda s: s[1]["axes"][0].update(knots=[-1e308, 0, 1e308]), "wrong knots"),
        (lambda s: s[1]["axes"][0].update(knots=[0, 1, float("inf")]), "malformed"),
        (lambda s: s[5]["axes"][1].update(levels=[0, 0, 1]), "wrong levels"),
        (lambda s: s[5]["axes"][1].update(levels=[0, 1, 5]), "wrong levels"),
        (lambda s: s[0]["values"].clear(), "wrong number of values"),
        (lambda s: s[3]["values"][0].pop(), "wrong number of values"),
        (lambda s: s[3]["values"][0][2].pop(), "wrong number of values"),
        (lambda s: s[3]["axes"][0]["apart"].pop(), "wrong number of values"),
        (lambda s: s[5]["axes"][1].update(apart=[1]), "knots for the label kind"),
        (lambda s: s[3]["basis"][0].pop(), "wrong basis"),
        (lambda s: s[3]["basis"].pop(), "wrong covariance"),
    ],
)
def test_damaged_shapes_are_refused(change, words, tmp_path):
    path = tmp_path / "m.json"
    shaped("linear").save(path)
    content = json.loads(path.read_bytes())
    change(content["shapes"])
    path.write_text(json.dumps(content), encoding="utf-8")
    with pytest.raises(foldwise.InputError, match=f"damaged.*{words}"):
        foldwise.load(path)
