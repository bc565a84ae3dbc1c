import re
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from pages_support import noisy, words
from samples import PENGUINS
from scipy.optimize import minimize_scalar
from scipy.special import expit
from typer.testing import CliRunner

import foldwise
from foldwise import InputError
from foldwise.cli.app import app
from foldwise.lab import examples, lab_html
from foldwise.lab.by_hand import in_full
from foldwise.lab.contours import Bowl, descent_part, starts_part
from foldwise.lab.controls import short
from foldwise.lab.cross_entropy import loss_part, valley_costs, valley_runs
from foldwise.lab.matrix import LongDescent, matrix_part
from foldwise.lab.neuron import neuron_part
from foldwise.lab.overfitting import overfitting_part
from foldwise.lab.own import read_example
from foldwise.reading import ReadOptions


def read(text):
    return float(text.replace("−", "-").replace(",", ""))


def own(**columns):
    *features, target = columns
    return read_example(pl.DataFrame(columns), target, features, ReadOptions())


@pytest.fixture(scope="module")
def yearly():
    """A year, and a column that all but follows it, whose weight has the other sign."""
    year, noise = np.arange(1990.0, 2020), np.random.default_rng(0).normal(size=(2, 30))
    people = 40 + 0.3 * (year - 1990) + 0.03 * noise[0]
    return own(year=year, people=people, y=2 * (year - 1990) - 3 * people + 0.02 * noise[1])


def test_squared_error_has_two_minima_where_cross_entropy_has_one():
    example = examples.two_valleys()
    x, y = example.x[:, 0], example.y
    formulas = [
        lambda w: np.mean((expit(w * x) - y) ** 2),
        lambda w: np.mean(np.logaddexp(0, w * x) - y * w * x),
    ]
    grid = np.linspace(-5, 8, 1301)
    for formula, cost, count in zip(formulas, valley_costs(), (2, 1), strict=True):
        rises = np.diff([formula(w) for w in grid]) > 0
        dips = np.flatnonzero(~rises[:-1] & rises[1:])
        minima = np.array([minimize_scalar(formula, tuple(grid[i : i + 3])).x for i in dips])
        assert len(minima) == count
        runs = valley_runs(cost)
        assert {run.status for run in runs} == {"converged"}
        reached = np.abs(np.array([run.w[-1] for run in runs]) - minima) < 1e-3
        assert reached.any(axis=1).all() and reached.any(axis=0).all()


@pytest.mark.parametrize("scaled", [False, True])
def test_a_contour_joins_equal_costs(scaled):
    bowl = Bowl(examples.seedlings(), scaled)
    x, y = bowl.cost.x[:, 0], bowl.cost.y
    costs = [np.mean((w * x + b - y) ** 2) for w, b in np.transpose(bowl.around(1, np.arange(360)))]
    assert np.ptp(costs) < 1e-6 * costs[0]


def test_every_start_arrives_at_the_least_squares_line():
    example = examples.seedlings()
    expected = np.polyfit(example.x[:, 0], example.y, 1)
    for _, w, b, _ in starts_part(example)["tables"][-1].rows:
        assert [read(w), read(b)] == pytest.approx(expected, rel=1e-3)


def test_each_degree_shows_the_error_of_its_polynomial():
    part = overfitting_part(examples.wave())
    own, unseen = np.array([list(map(read, r.values.values())) for r in part["readouts"]]).T
    assert (np.diff(own) <= 0).all()
    assert unseen[0] > 1.5 * unseen.min() < unseen[-1]
    example = examples.wave()
    curve = np.polynomial.Polynomial.fit(example.x[:, 0], example.y, part["chosen"])
    error = np.sqrt(np.mean((curve(example.x[:, 0]) - example.y) ** 2))
    assert part["walk"]["readouts"][-1].values["RMSE on them"] == f"{error:.3g}"


def test_the_matrices_end_at_least_squares():
    example = examples.exam_scores()
    last, design = matrix_part(example)["frames"][-1], np.c_[example.x, np.ones(len(example.y))]
    expected = np.linalg.lstsq(design, example.y)[0]
    assert [read(w) for [w] in last["w"]] == pytest.approx(expected[:-1], abs=0.002)
    assert [read(h) for [h] in last["h"]] == pytest.approx(design[:5] @ expected, abs=0.06)


def test_correlated_columns_end_at_least_squares_too(yearly):
    part = matrix_part(yearly)
    expected = np.linalg.lstsq(np.c_[yearly.x, np.ones(30)], yearly.y)[0]
    weights = [[read(w) for [w] in frame["w"]] for frame in part["frames"]]
    assert weights[5][1] > 0 > expected[1]
    assert weights[-1] == pytest.approx(expected[:2], rel=1e-3)
    assert f"takes {part['slider'].labels[-1]} steps" in part["charts"][1].caption


def test_a_long_descent_is_the_solvers_descent(yearly):
    long = LongDescent(cost := yearly.cost(scaled=True))
    run = cost.descend(b=long.b, learning_rate=long.rate, steps=200)
    assert long.w([0, 1, 7, 200]) == pytest.approx(run.w[[0, 1, 7, 200]])


def test_a_redundant_column_shares_the_weight():
    x = np.arange(9.0)
    part = matrix_part(own(x=x, twin=2 * x, y=3 * x))
    assert (part["frames"][-1]["w"], part["frames"][-1]["b"]) == ([["1.5"], ["0.75"]], [["0"]])
    assert list(part["readouts"][-1].values.values()) == ["0", "0"]
    assert "can be made from the others" in part["charts"][1].caption


def test_the_printed_product_checks_by_hand_beside_a_year(yearly):
    part = matrix_part(yearly)
    x = np.vectorize(read)(part["x"])
    for frame in part["frames"]:
        w, b, h = (np.vectorize(read)(frame[name]) for name in "wbh")
        assert x @ w + b == pytest.approx(h, abs=0.05)
    assert h.ravel() == pytest.approx(yearly.y[:5], abs=0.15)


@pytest.mark.parametrize("text", ["999.6", "2007", "−3,482.26", "48.192B", "12,345,678"])
def test_no_digit_of_a_weight_is_dropped(text):
    assert in_full(read(text.replace("B", "e9"))) == text


def test_a_run_that_stalls_says_so(yearly):
    year = yearly.first(1)
    remarks = {readout.when: readout.remark for readout in descent_part(year)["readouts"]}
    line = np.polynomial.Polynomial.fit(year.x[:, 0], year.y, 1)
    least = np.mean((line(year.x[:, 0]) - year.y) ** 2) / 2
    assert f"stalled, short of the minimum cost of {least:.3g}." in remarks["units=0 rate=1 step=9"]
    assert not any("stalled" in remarks[when] for when in remarks if when.startswith("units=1"))
    w, b = map(
        read, re.search(r"w = (\S+) and b = (\S+)\.", remarks["units=1 rate=1 step=9"]).groups()
    )
    assert w * 2000 + b == pytest.approx(line(2000), abs=0.05)


def test_an_exact_line_is_not_judged_on_rounding():
    x = np.random.default_rng(1).normal(size=40).round(2) * 10 + 2000
    part = overfitting_part(line := own(x=x, y=1.8 * x + 32))
    assert (part["chosen"], part["best"], part["learned"]["gap"]) == (1, "0", "")
    assert "fits every row exactly" in part["readouts"][0].remark
    ends = {tuple(row[1:]) for row in starts_part(line)["tables"][-1].rows}
    assert ends == {(short(1.8 * x.std(), 4), short(line.y.mean(), 4), "0")}


def test_dates_are_shown_as_dates():
    days = [date(2024, 2, 27), date(2024, 3, 1), date(2024, 3, 11)]
    example = own(when=days, due=[days[1], days[0], days[1]])
    assert (example.classes, list(example.y)) == (("2024-02-27", "2024-03-01"), [1, 0, 1])
    assert example.features == ("when (days since 2024-02-27)",)
    assert list(example.x[:, 0]) == [0, 3, 13]
    assert list(own(x=[1, 2, 4], due=days).y) == [0, 3, 13]


def test_classes_that_a_boundary_splits_have_no_minimum():
    split, mixed = own(x=[1, 2, 3, 4], y=list("aabb")), own(x=[1, 2, 3, 4], y=list("abab"))
    assert "no minimum" in loss_part(split)["rows"].caption
    assert "no minimum" not in loss_part(mixed)["rows"].caption


def test_the_neuron_says_when_it_stops_short():
    x, noise, chance = np.random.default_rng(0).normal(size=(3, 30))
    example = own(x=x, twin=x + 0.02 * noise, y=np.where(noise + chance > 0, "p", "q"))
    least = re.search(r"minimum cost of (\S+)\.", (part := neuron_part(example))["chart"].caption)
    assert read(least[1]) < read(part["readouts"][-1].values["cost J"]) - 0.05


def test_the_neurons_values_follow_the_chain_rule():
    for frame in neuron_part(examples.passes())["frames"]:
        x, w, dw = (np.array(list(map(read, frame[name]))) for name in ("x", "w", "dw"))
        error = expit(x @ w + read(frame["b"])) - read(frame["y"])
        assert [read(frame["dz"]), *dw] == pytest.approx([error, *(error * x)], abs=0.03)


def test_typical_rows_learn_and_a_loss_that_climbs_is_explained():
    part = neuron_part(examples.passes())
    assert part["rows"].labels[2] == "a row whose loss climbs"
    for choice, climbs in enumerate([False, False, True]):
        losses = np.array([read(frame["loss"]) for frame in part["frames"][choice::3]])
        remarks = [readout.remark for readout in part["readouts"][choice::3]]
        assert (losses[-1] > losses[0]) == climbs
        assert list(map(bool, remarks)) == list(losses > np.minimum.accumulate(losses))
        assert any(remarks) == climbs
    assert f"from {losses.min():.2f} to {losses[-1]:.2f}" in remarks[-1]


def test_descent_says_when_its_units_changed_and_when_it_left_the_charts():
    example = examples.seedlings()
    remarks = {readout.when: readout.remark for readout in descent_part(example)["readouts"]}
    w, b = np.polyfit(example.x[:, 0], example.y, 1)
    assert f"w = {w:.3g} and b = {b:.3g}." in remarks["units=1 rate=1 step=40"]
    for when, remark in remarks.items():
        assert ("changed the units" in remark) == when.startswith("units=1")
        assert "has left" not in remark or "rate=3" in when
    assert remarks["units=0 rate=3 step=1"] == ""
    assert "has left the rings and the cost’s chart" in remarks["units=1 rate=3 step=12"]


def test_the_learned_curve_is_scored_on_the_folds_of_the_degrees():
    example = examples.wave()
    part, table = overfitting_part(example), pl.DataFrame({"x": example.x[:, 0], "y": example.y})
    parts = foldwise.fit(table, target="y", folds=5, test_size=0.2).splits.table()["part"]
    curve, cubic = [], []
    for fold in "12345":
        known, held = table.filter(~parts.is_in([fold, "test"])), table.filter(parts == fold)
        # The folds share their knots, so this fit sees the held rows' x, but not their y.
        blind = table.with_columns(y=pl.when(parts != fold).then("y").otherwise(0), part=parts)
        result = foldwise.fit(blind, formula="y ~ s(x)", fold_column="part", no_report=True)
        curve += list(result.held_out_predictions().filter(part=fold)["prediction"] - held["y"])
        cubic += list(
            np.polyval(np.polyfit(*known, 3), held["x"].to_numpy()) - held["y"].to_numpy()
        )
    assert read(part["best"]) == pytest.approx(np.sqrt(np.mean(np.square(cubic))), rel=5e-3)
    assert read(part["learned"]["unseen"]) == pytest.approx(
        np.sqrt(np.mean(np.square(curve))), rel=5e-3
    )
    assert "learned curve" in part["charts"][0].legend
    assert "above the top" in part["readouts"][-1].remark


def test_the_learned_curve_is_close_to_the_cubic_or_the_page_says_why():
    wave = examples.wave()
    part = overfitting_part(None)
    assert read(part["learned"]["unseen"]) < 1.1 * read(part["best"])
    assert part["learned"]["gap"].startswith("These rows are synthetic")

    random = np.random.default_rng(6)  # here one fold holds both of the last two rows
    x = np.linspace(0, 1, 30) + random.uniform(-0.01, 0.01, 30)
    y = wave.truth(x) + random.normal(0, 0.3, 30)
    gap = overfitting_part(replace(wave, x=x[:, None], y=y))["learned"]["gap"]
    assert "3 validation rows lay beyond the range" in gap
    assert "the curve has 0.303 and the degree 0.259" in gap


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1.5e9, "1.5B"),
        (-893_562_671, "−894M"),
        (999_999.9, "1M"),
        (2007, "2007"),
        (9.9999e14, "1×10¹⁵"),
        (-4.62e17, "−4.62×10¹⁷"),
        (1.2e-7, "1.2×10⁻⁷"),
    ],
)
def test_numbers_are_written_as_people_write_them(value, text):
    assert short(value) == text


def test_the_command_writes_a_page_from_the_users_columns(tmp_path):
    out = tmp_path / "lab.html"
    columns = ["--target", "sex", "--features", "body_mass_g"]
    assert CliRunner().invoke(app, ["lab", str(PENGUINS), *columns, "--out", out]).exit_code == 0
    text = words(out.read_text("utf-8"))
    assert "penguins.csv: a sample of 200 rows of 344 (11 had a missing cell)" in text
    assert "Synthetic: the scores of 25 imaginary students" in text


def test_the_command_never_replaces_its_data(tmp_path):
    path = tmp_path / "t.csv"
    noisy(10).write_csv(path)
    arguments = ["lab", str(path), "--target", "y", "--features", "x0", "--out", path]
    assert isinstance(CliRunner().invoke(app, arguments).exception, InputError)
    assert path.read_text().startswith("x0,")


@pytest.mark.parametrize(
    "columns",
    [
        {"x": [1, 2, 3], "y": [1, 2, 3]},
        {"x": [*range(19), 10**6], "y": np.sin(np.arange(20))},
        {"x": [1, 2, 3, 4], "y": ["no", "no", "yes", "yes"]},
        {"x": 1.7e9 + np.arange(24) / 2, "y": np.sin(np.arange(24)) * 1e-9},
    ],
)
@pytest.mark.filterwarnings("error")
def test_awkward_data_still_makes_a_page(columns):
    page = lab_html(pl.DataFrame(columns), "y", "x")
    assert f"table: {len(columns['x'])} rows" in page
    assert not re.search(r"\b(nan|inf)\b", page)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((PENGUINS, "sex"), "Name the columns"),
        ((None, "sex", "year"), "Give its file"),
        ((PENGUINS, "sex", "yaer"), "Did you mean 'year'"),
        ((PENGUINS, "sex", "island"), "must be numbers or dates, unlike 'island'"),
        ((PENGUINS, "species", "year"), "two classes"),
        ((PENGUINS, "year", "year"), "cannot also be a feature"),
        ((PENGUINS, "year", ""), "1 to 6 features"),
        ((noisy(2), "y", "x0"), "needs 3 rows"),
        ((noisy(9).with_columns(x0=1), "y", "x0"), "'x0' has one value"),
        ((noisy(9).with_columns(pl.col("x0") * 1e200), "y", "x0"), "Change its units"),
    ],
)
def test_unsuitable_columns_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        lab_html(*arguments)
