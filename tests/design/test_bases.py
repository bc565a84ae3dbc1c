"""What must hold for every basis. A new one needs only its line in `EXPECTED`."""

import sqlite3
from contextlib import closing

import msgspec
import numpy as np
import onnxruntime
import polars as pl
import pytest
from pytest import approx
from scipy.interpolate import CubicSpline

from foldwise import InputError, export
from foldwise.columns.inputs import Factor, NumberInput
from foldwise.design.bases import BASES, find_basis
from foldwise.design.bases.basis import Number
from foldwise.design.design import Design, Product, Wanted
from foldwise.engine.fold_map import as_matrix
from foldwise.model.model import Model
from foldwise.model.schema import Candidate, Inference, Target, Term
from foldwise.numerics.ops import NUMPY

X = np.array([-3.0, 1.0, 2.5, np.nan, 7.0, 12.0])
# The last column that `factors` gives, at X, with a mean of 4 and a scale of 2.
EXPECTED = {
    "power": [-3.375, 0.125, 1.953125, 8, 42.875, 216],
    "spline": [4 / 12, 0, -3 / 32, 0, 1, 1 + 25 / 12],  # knots 1, 4, 7: end slopes −1/12, 5/12
    "missing": [0, 0, 0, 1, 0, 0],
}
every_basis = pytest.mark.parametrize("kind", BASES)


def number_for(kind, name="x"):
    number = Number(
        name,
        name,
        4.0,
        2.0,
        ends=(1, 7),
        shift=3.0,
        has_missing=True,
        precision=0,
        basis=kind,
        df=2,
    )
    return BASES[kind].learn(number, np.arange(1.0, 8), np.ones(7), (1.0, 7.0))


def factors(kind, position=0):
    indices = [i for i in BASES[kind].indices(number_for(kind)) if i or kind != "power"]
    return [Factor(position, kind, index) for index in indices[:3]]


def model_of(number, factor):
    return Model(
        made_by="",
        task="linear",
        target=Target("y", "number"),
        chosen=Candidate(0, 0, 1),
        rows=0,
        test_scores={},
        cautions=(),
        baseline=(0.0,),
        inputs=(number.saved(number.mean),),
        terms=(Term("x", (factor,), (1.0,), (1.0,), (None,), (1.0,)),),
        inference=Inference("none", ""),
    )


def by_predict(model):
    return model.predict(pl.DataFrame({"x": X}).fill_nan(None))


def by_sqlite(model):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE data (x REAL)")
        database.executemany("INSERT INTO data VALUES (?)", X[:, None].tolist())
        return [value for [value] in database.execute(export.to_sql(model, "sqlite"))]


def by_onnx(model):
    runtime = onnxruntime.InferenceSession(export.to_onnx(model).SerializeToString())
    return runtime.run(None, {"x": X})[0]


@every_basis
@pytest.mark.parametrize("route", [by_predict, by_sqlite, by_onnx])
def test_every_route_gives_the_same_known_values(kind, route):
    number = number_for(kind)
    for factor in factors(kind):
        found = route(model_of(number, factor))
        assert found == approx(BASES[kind].column(NUMPY, number, factor, X), abs=1e-12)
    assert found == approx(EXPECTED[kind], abs=1e-12)


@every_basis
@pytest.mark.parametrize("intercept", [True, False], ids=["centred", "uncentred"])
def test_the_fold_map_turns_shared_columns_into_the_saved_factors(kind, intercept):
    """For the basis alone, and for its product with itself on a second column."""
    numbers = [number_for(kind, "x"), number_for(kind, "z")]
    first, second = ([(), *((f,) for f in factors(kind, position))] for position in (0, 1))
    wanted = [Wanted(Product(a + b), a + b) for a in first for b in second]
    design, values = Design(numbers, [], wanted, intercept), [X, np.roll(X, 2) + 0.25]
    layout, means = design.layout, np.array([number.mean for number in numbers])

    def shared(factor):
        out = np.empty(len(X))
        BASES[factor.kind].write_shared(numbers[factor.input], values[factor.input], {factor: out})
        return out

    def saved(factor):
        return BASES[kind].column(NUMPY, numbers[factor.input], factor, values[factor.input])

    def in_user_units(factor):
        plain = msgspec.structs.replace(numbers[factor.input], scale=1.0)
        return BASES[kind].column(NUMPY, plain, factor, values[factor.input])

    def matrix(column, products):
        return np.column_stack([np.prod([X.size * [1], *map(column, p)], axis=0) for p in products])

    statistics = layout.statistics(means, layout.shift, layout.scale)
    to_shared = as_matrix(layout.to_shared, statistics, (layout.width, layout.terms))
    to_user = as_matrix(layout.to_user, statistics, (layout.terms, layout.terms))
    terms = matrix(saved, design.saved_factors(means))
    assert matrix(shared, [p.parts for p in design.shared]) @ to_shared == approx(terms)
    assert matrix(in_user_units, [w.product.parts for w in wanted]) @ to_user == approx(terms)


@every_basis
def test_columns_have_different_names(kind):
    names = [BASES[kind].name(number_for(kind), factor.index) for factor in factors(kind)]
    assert len(set(names)) == len(names) and all("x" in name for name in names)


def test_the_spline_is_scipys_between_its_knots():
    knots, x = (-2.0, 0.5, 1.0, 4.0, 9.0), np.linspace(-2, 9, 45)
    entry = NumberInput("x", "x", 0.0, 1.0, knots=knots)
    found = [BASES["spline"].column(NUMPY, entry, Factor(0, "spline", j), x) for j in range(4)]
    assert np.transpose(found) == approx(CubicSpline(knots, np.eye(5)[:, 1:], bc_type="natural")(x))


def test_an_unknown_kind_is_an_error():
    with pytest.raises(InputError, match="'wave' is not a known kind"):
        find_basis("wave")
    for route in (by_predict, by_sqlite, by_onnx):
        with pytest.raises(InputError, match="'wave'"):
            route(model_of(number_for("power"), Factor(0, "wave", 1)))
