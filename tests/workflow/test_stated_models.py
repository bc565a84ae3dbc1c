"""A formula is fitted as R fits it, and keeps its scores where some rows are separated."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from samples import fit, fit_once, noted, notes

from foldwise import ConvergenceError, InputError


@pytest.fixture
def table():
    rng = np.random.default_rng(5)
    table = pd.DataFrame(rng.normal(size=(120, 2)), columns=["x", "z"])
    table["y"] = 0.3 * table.x + rng.normal(size=120)
    return table.assign(sick=1 * (table.x > rng.logistic(size=120)))


def without(table, column, rows):
    return table.assign(**{column: table[column].mask(table.index < rows)})


@pytest.mark.parametrize(
    ("formula", "model"), [("y ~ x + z", smf.ols), ("sick ~ x + z", smf.logit)]
)
def test_no_penalty_and_complete_rows(table, formula, model):
    table = without(table, "z", 7)
    result, right = fit(table, formula=formula), model(formula, table).fit(disp=0)
    assert result.model.coefficients == approx(dict(right.params))
    assert result.model.std_errors == approx(dict(right.bse))
    assert result.rows["used"] == 113
    assert notes(result, "missing")[0].message == "Left out 7 rows with no 'z'."


@pytest.mark.parametrize("asked", [{"l1_ratio": 0}, {"alpha": [0.1, 1]}, {"unpenalised": "x"}])
def test_a_penalty_that_is_asked_for_keeps_every_row(table, asked):
    result = fit(without(table, "z", 7), formula="y ~ x + z", **asked)
    assert len(result.cv) > 1
    assert result.rows["used"] == 120


def test_imputing_can_be_asked_for(table):
    table = without(table, "z", 7)
    result = fit(table, formula="y ~ x + z", missing="impute")
    filled = table.assign(z=table.z.fillna(table.z.mean()), gap=1 * table.z.isna())
    right = smf.ols("y ~ x + z + gap", filled).fit().params.rename({"gap": "z[missing]"})
    assert result.model.coefficients == approx(dict(right))
    assert result.options["missing"] == "impute"


@pytest.mark.parametrize(("rows", "named"), [(11, set()), (12, {"z"})])
def test_losing_a_tenth_of_the_rows_has_a_note_of_its_own(table, rows, named):
    result = fit(without(without(table, "x", 3), "z", rows), formula="y ~ x + z")
    assert noted(result, "incomplete") == named


def test_the_straight_terms_beside_a_curve_have_no_penalty(table):
    table["y"] += 2 * np.sin(2 * table.x) + table.z
    result = fit(table, formula="y ~ s(x) + z")
    assert [row.candidate.alpha for row in result.cv] == [0]
    assert result.validation.scores["loss"].value < 1.5


def test_separated_classes_get_the_ridge_path(table):
    table["sick"] = 1 * (table.x > 0)
    result = fit(table, formula="sick ~ x + z")
    assert (
        result.model.coefficients
        == fit(table, formula="sick ~ x + z", l1_ratio=0).model.coefficients
    )
    assert any("a ridge penalty is used" in note.message for note in notes(result, "candidate"))
    with pytest.raises(ConvergenceError, match="'x' separates"):
        fit(table, formula="sick ~ x + z", alpha=0)


@pytest.mark.parametrize(("terms", "is_penalised"), [(24, False), (25, True)])
def test_more_terms_than_rows_get_the_ridge_path(terms, is_penalised):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(25, terms + 1))).add_prefix("x")
    assert (len(fit(table, formula="x0 ~ .").cv) > 1) == is_penalised


@pytest.mark.parametrize("stated", [{"formula": "sick ~ x + z", "missing": "impute"}, {}])
@pytest.mark.parametrize("classes", [[0, 1], [1, 1]])
def test_two_missing_cells_cost_no_score(table, classes, stated):
    table = without(table, "z", 2).drop(columns="y")
    table.loc[:1, "sick"] = classes
    result = fit(table, "sick", alpha=0, **stated)
    complete = smf.logit("sick ~ x + z", table).fit(disp=0)
    assert result.model.coefficients["x"] == approx(complete.params["x"], rel=0.05)
    assert result.validation.scores["loss"].value == approx(-complete.llf / 118, abs=0.06)
    assert result.test is not None
    assert noted(result, "separation") == ({"z"} if classes == [1, 1] else set())


@pytest.fixture
def panel():
    rng, (firm, period) = np.random.default_rng(2), np.divmod(np.arange(100), 5)
    panel = pd.DataFrame({"firm": firm, "t": period - 2, "treated": 1 * (firm < 9)})
    panel["arm"] = np.where(panel.treated, "new", "control")
    panel["x"] = firm / 5 + rng.normal(size=100)
    return panel.assign(y=firm + panel.x + panel.treated * period + rng.normal(size=100))


@pytest.mark.parametrize("options", [{}, {"group": "firm"}, {"alpha": 1e-9}])
def test_rows_with_no_id_share_no_fixed_effect(panel, options):
    panel["firm"] = panel.firm.mask(panel.index % 11 == 0)
    result = fit(panel, formula="y ~ x | firm", **options)
    assert result.rows["used"] == 90
    assert result.model.coefficients["x"] == approx(
        smf.ols("y ~ x + C(firm)", panel).fit().params.x
    )


@pytest.mark.parametrize(
    ("terms", "name"),
    [
        ("C(t, ref=-1):treated | firm + t", "t[{}]:treated"),
        ("C(t, ref=-1) * treated | firm + t", "t[{}]:treated"),
        ("arm:C(t, Treatment(-1)) | firm + t", "arm[new]:t[{}]"),
        ("C(t, ref=-1):treated + C(t) + C(firm)", "t[{}]:treated"),
    ],
)
def test_an_event_study_leaves_out_its_reference(panel, terms, name):
    means = panel.groupby(["treated", "t"]).y.mean()
    gaps = means[1] - means[0]
    result = fit_once(panel, formula=f"y ~ {terms}")
    found = {t: result.model.coefficients.get(name.format(t)) for t in gaps.index}
    assert found.pop(-1) is None
    assert found == approx(dict((gaps - gaps[-1]).drop(-1)))


def test_a_reference_that_is_not_redundant_keeps_its_slope(panel):
    found = fit_once(panel, formula="y ~ C(t, ref=0):x | firm").model.coefficients
    right = smf.ols("y ~ C(t):x + C(firm)", panel).fit().params
    assert found["t[0]:x"] == approx(right["C(t)[0]:x"])


def test_two_references_are_refused(panel):
    with pytest.raises(InputError, match="two baselines, '0' and '-1'"):
        fit_once(panel, formula="y ~ C(t, ref=0) + C(t, ref=-1):x")


@pytest.mark.parametrize(
    "terms",
    [
        "x + t | treated + t",
        "x + C(t) | treated + t",
        "x + arm | t + arm",
        "x + I(t^2 + 1) | treated + t",
        "x + log(firm) | treated + log(firm)",
        "x + t | . - x + treated",
        "t | firm | x ~ treated",
    ],
)
def test_instruments_are_refused(panel, terms):
    with pytest.raises(InputError, match="foldwise has no instruments"):
        fit_once(panel, formula=f"y ~ {terms}")
