"""A long table's cross-products come from binned rows, and give the fit that dense columns give."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import fit, flat, outcome, predictions

from foldwise.fitting.columns import Columns
from foldwise.fitting.passes import Measure
from foldwise.terms.readings import Readings

ROWS = 2000


def mixed(task):
    """With missing cells, a code, a short label and a long one."""
    rng = np.random.default_rng(0)
    a, b, c = rng.uniform(-2, 2, (3, ROWS)).round(1)
    kind, shop = rng.choice(list("pqr"), ROWS), rng.integers(0, 125, ROWS)
    z = np.sin(2 * a) + 0.4 * a * b + 0.5 * c * (kind == "q") + 0.3 * np.cos(shop)
    y = rng.poisson(np.exp(z / 2 + 1)) if task == "poisson" else outcome(task, z, rng)
    a[::15], b[::25] = np.nan, 99
    table = pl.DataFrame({"a": a, "b": b, "c": c, "kind": kind, "shop": shop, "y": y})
    table = table.with_columns(shop=pl.format("s{}", "shop"), w=rng.uniform(1, 3, ROWS))
    return table.fill_nan(None)


def stated(task, more="", **options):
    options = {"missing": "impute", "folds": 0, "test_size": 0, **options}
    options |= {"task": task} if task == "poisson" else {}
    return fit(mixed(task), formula=f"y ~ s(a, b) + s(c, kind) {more}", **options)


@pytest.mark.parametrize(
    ("task", "more"), [("linear", "| shop"), ("poisson", "+ shop"), ("multinomial", "")]
)
def test_binned_rows_sum_to_the_cross_products_of_the_columns(task, more, final_fits):
    stated(task, more, weights="w")
    [fitted] = final_fits
    spec, sample = fitted.spec, fitted.rows.table.sample

    def measured(dense_type):
        columns = Columns(spec, dense_type)
        block = columns.of(Readings(sample.block, spec.layout))
        return Measure(columns, fitted.b.T[..., None] / 2, with_information=True)([block])

    binned, dense = measured(None), measured(np.float64)
    assert binned.loss == approx(dense.loss) and binned.gradient == approx(dense.gradient)
    for one, other in zip(binned.information, dense.information, strict=True):
        assert np.allclose(one.border, other.border) and np.allclose(one.edge, other.edge)


@pytest.mark.parametrize(
    ("task", "more", "options"),
    [
        ("linear", "", {"folds": 3, "test_size": 0.2}),
        ("linear", "", {"weights": "w"}),
        ("linear", "| shop", {}),
        ("binary", "", {"group": "shop"}),
        ("poisson", "+ shop", {}),
        ("multinomial", "", {}),
    ],
    ids=str,
)
def test_both_routes_give_one_model(task, more, options, long_from):
    """The knots of a long table come from a sample, which here is nearly all of it."""
    table, short = mixed(task), stated(task, more, **options)
    long_from(int(0.75 * ROWS) if options.get("folds") else ROWS - 10)
    long = stated(task, more, **options)
    apart = predictions(long.model, table) - predictions(short.model, table)
    assert apart.std() < 0.02 * predictions(short.model, table).std()
    assert long.final_loss == approx(short.final_loss, rel=3e-3)
    assert not short.cv or long.cv_loss == approx(short.cv_loss, rel=3e-3)
    found, right = (np.array(flat(own.model.std_errors), float) for own in (long, short))
    assert found == approx(right, rel=0.05, nan_ok=True)


def test_a_value_that_the_sample_lacks_is_within_the_knots(long_from):
    long_from(200)
    table = mixed("linear")
    table[1001, "c"] = 2.9
    [curve] = fit(table, formula="y ~ s(c)", folds=0, test_size=0).model.shapes
    assert curve.axes[0].knots[-1] == approx(2.9)
