"""How numbers are written on axes and in tables."""

import numpy as np
import polars as pl
import pytest
from pages_support import words
from samples import PENGUINS

import foldwise
from foldwise.formatting import number
from foldwise.report import report_html
from foldwise.report.drawing.axes import Axis


@pytest.mark.parametrize(
    ("limits", "labels"),
    [
        ((0, 2.1e9), "0 0.5B 1B 1.5B 2B"),
        ((-4e8, 4e8), "−400M −200M 0 200M 400M"),
        ((0, 3e12), "0 0.5T 1T 1.5T 2T 2.5T 3T"),
        ((0, 20_000), "0 5,000 10,000 15,000 20,000"),
        ((2006.5, 2010.2), "2007 2008 2009 2010"),
        ((1_000_000, 1_000_020), "1,000,000 1,000,010 1,000,020"),
    ],
)
def test_an_axis_has_one_unit_and_no_exponent(limits, labels):
    assert [label for _, label in Axis("", limits).scale([np.zeros(0)]).ticks] == labels.split()


@pytest.mark.parametrize(
    ("value", "digits", "text"),
    [(1.5e10, 4, "15,000,000,000"), (999.6, 3, "1,000"), (99.7, 2, "100"), (2e15, 4, "2e+15")],
)
def test_only_a_vast_number_has_an_exponent(value, digits, text):
    assert number(value, digits) == text


def test_a_year_has_no_comma():
    assert "year number 2007 to 2009" in words(report_html(foldwise.fit(PENGUINS, "body_mass_g")))


def test_the_targets_missing_cells_are_counted():
    assert "body_mass_g target 2 " in words(report_html(foldwise.fit(PENGUINS, "body_mass_g")))


@pytest.mark.parametrize(("unit", "shows_gain"), [(1.0, True), (1e9, False)])
def test_squared_errors_in_won_never_need_an_exponent(unit, shows_gain):
    area, noise = np.random.default_rng(0).normal(size=(2, 200))
    result = foldwise.fit(pl.DataFrame({"area": area, "price": unit * (9 + area + noise)}), "price")
    for said in (words(report_html(result)), str(result)):
        assert "e+1" not in said
    assert ("Gain in mean squared error" in words(report_html(result))) == shows_gain
