"""What a fit says and does where several features meet."""

import numpy as np
import pytest
from pytest import approx
from samples import fit, fit_once, notes

import foldwise
from foldwise.workflow.results import gathering


def panel(firms, years):
    rng = np.random.default_rng(0)
    firm, year = np.divmod(np.arange(firms * years), years)
    x, noise = rng.uniform(1, 9, len(firm)), rng.normal(size=len(firm))
    return {"firm": firm, "year": year, "x": x, "noise": noise, "y": np.exp(x / 4 + noise / 2)}


def test_a_bound_is_blamed_on_the_option_that_was_given():
    result = fit_once(panel(10, 10), formula="y ~ I(10 - x)", decreasing="x")
    [note] = notes(result, "bound")
    assert note.message.startswith(
        "'I(10 - x)' is held at 0 by --decreasing. Given the other terms, the rows show no fall "
        "with 'x'."
    )


@pytest.mark.parametrize(("features", "is_unused"), [(["x"], True), (["x", "firm"], False)])
def test_a_panel_says_when_its_groups_have_no_effect(features, is_unused):
    result = fit(panel(10, 10), features=features, group="firm", time="year", alpha=0)
    [note] = notes(result, "panel")
    assert ("does not use 'firm'" in note.message) == is_unused


@pytest.mark.parametrize(("years", "are_few"), [(4, True), (50, False)])
def test_fixed_effects_are_blamed_only_where_they_rest_on_few_rows(years, are_few):
    verdict = fit(panel(200 // years, years), formula="noise ~ x | firm").verdict
    assert verdict.code != "balanced"
    assert ("rests on few rows" in verdict.message) == are_few


@pytest.mark.parametrize(("test_size", "models"), [(0, 1), (0.2, 2)])
def test_each_model_of_a_transformed_target_is_corrected_once(test_size, models, monkeypatch):
    calls, correct, table = [], gathering.with_correction, panel(10, 10)
    monkeypatch.setattr(gathering, "with_correction", lambda *a: calls.append(a) or correct(*a))
    model = fit(table, formula="log(y) ~ x", alpha=0, test_size=test_size).model
    line = np.polyval(np.polyfit(table["x"], np.log(table["y"]), 1), table["x"])
    assert model.target.correction == approx(np.log(np.mean(table["y"] / np.exp(line))))
    assert len(calls) == models


def test_a_comparison_tells_apart_fits_that_differ_in_their_penalty():
    table = panel(10, 10)
    found = foldwise.compare(*(fit(table, features="x", alpha=0.1, l1_ratio=r) for r in (0, 1)))
    assert found.a == "linear, 1 column, alpha 0.1 (ridge)"
    assert found.b == "linear, 1 column, alpha 0.1 (lasso)"


def test_the_model_lists_the_column_that_was_named_and_not_its_expression(tmp_path):
    fit_once(panel(10, 10), formula="y ~ log(10 - x)", increasing="x", out=tmp_path)
    model = foldwise.load(tmp_path)
    assert (model.increasing, model.decreasing) == (("x",), ())


def test_arithmetic_on_the_target_is_shown_its_brackets():
    with pytest.raises(foldwise.InputError, match=r"I\(price / area\) ~"):
        fit_once(panel(10, 10), formula="y / x ~ year")
