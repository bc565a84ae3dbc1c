import re
import shlex
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from pages_support import code_blocks, noisy, words
from samples import PENGUINS
from typer.testing import CliRunner

import foldwise
from foldwise.cli.app import app
from foldwise.report import report_html
from foldwise.report.repeating import python_call, shell_command
from foldwise.views.step_summaries import step_summaries

MASS = {"target": "body_mass_g"}


def says(data, **options):
    page = report_html(foldwise.fit(data, **options))
    assert len(page.encode()) < 3_000_000
    assert not re.search(r"\b(nan|inf|None)\b", page)
    return words(page)


@pytest.mark.parametrize(
    ("options", "phrases"),
    [
        ({**MASS, "alpha": 0.1}, ["95% interval, free of shrinkage", "68 test rows"]),
        ({**MASS, "alpha": 0}, ["species[Adelie]", "The most influential rows"]),
        ({**MASS, "degree": [1, 2]}, ["Loss against the degree", "underfits"]),
        ({**MASS, "folds": "loo", "test_size": 0}, ["342 validation rows", "middle half"]),
        ({**MASS, "folds": 0, "test_size": 0}, ["has not been checked", "was skipped"]),
        ({**MASS, "no_report": True, "test_size": 0}, ["checked on 342 rows"]),
        ({**MASS, "group": "year", "folds": 2}, ["always stayed together", "no learning curve"]),
        ({**MASS, "repeats": 2, "solver": "gd", "alpha": 0.1}, ["2 times over", "The descent"]),
        ({**MASS, "alpha": 1e6, "l1_ratio": 1}, ["No column moves", "not clearly better"]),
        ({"formula": "body_mass_g ~ 1"}, ["from 0 columns"]),
        (
            {"formula": "log(body_mass_g) ~ ns(bill_length_mm, 3) + species * bill_depth_mm"},
            ["Scores for body_mass_g", "Scores for log(body_mass_g)", "predicted body_mass_g"],
        ),
        ({"target": "sex", "positive": "female"}, ["'female' rather than 'male'", "Odds ratio"]),
    ],
)
def test_every_kind_of_fit_has_a_sensible_report(options, phrases):
    text = says(PENGUINS, **options)
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_the_summary_gives_the_test_error_and_the_effects():
    table = noisy(1000)
    result = foldwise.fit(table, "y", alpha=0)
    tested = (result.splits.table()["part"] == "test").to_numpy()
    x, y = np.c_[np.ones(1000), table.drop("y").to_numpy()], table["y"].to_numpy()
    errors = y[tested] - x[tested] @ np.linalg.lstsq(x[~tested], y[~tested])[0]
    page = report_html(result)
    assert f"Average miss {np.abs(errors).mean():.3g} A simple guess" in words(page)
    told = re.findall(r"(x\d) As it goes from (\S+) to (\S+), .*? (\w+) by (\S+)\. ", words(page))
    assert [(own[0], own[3]) for own in told] == [("x0", "rises"), ("x1", "falls")]
    for (_, start, end, _, gap), slope in zip(told, (2, 1), strict=True):
        assert float(gap) == pytest.approx(slope * (float(end) - float(start)), rel=0.1)
    assert result.data.fingerprint in page
    assert '<meta name="generator" content="foldwise ' in page[:500]


def test_forward_folds_are_drawn_learning_only_from_the_past():
    result = foldwise.fit(noisy(120).with_row_index("day"), "y", time="day", no_report=True)
    strips = next(step_summaries(result)).strips.values()
    assert {tuple(job for job, _ in s) for s in strips} == {("train", "validate", "idle")}
    assert {sum(rows for _, rows in strip) for strip in strips} == {120}


def test_many_rows_are_sampled_and_it_says_so():
    text = says(noisy(250_000, 2), target="y", alpha=[0, 1])
    assert re.search(r"A sample of [\d,]{5} of the 50,000 rows is drawn", text)
    assert "Only a sample of about 125,000 rows was searched" in text


def test_many_terms_are_cut_short_and_it_says_so():
    assert "Of 301, these are the 25 largest" in says(noisy(400, 300), target="y", alpha=1, folds=2)


def test_many_classes_are_cut_short_and_it_says_so():
    text = says(noisy(600, 2, classes=15), target="y", alpha=0.1)
    assert "Of 15, these are the 12 most common classes" in text


def test_the_command_and_the_call_repeat_the_fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = noisy(80).rename({"y": "it's $y", "x0": "-면적"})
    table.write_csv("-my data.csv", separator="\t")
    first = foldwise.fit(
        "-my data.csv",
        "it's $y",
        features=("-면적", "x1"),
        alpha=np.geomspace(0.01, 1, 3),
        degree=range(1, 3),
        penalty_factors={"x1": np.float64(2)},
        no_intercept=True,
        seed=7,
        na=["?", "-"],
        separator="tab",
    )
    command, call = code_blocks(report_html(first))
    ran = CliRunner().invoke(app, [*shlex.split(command)[1:], "--out", "shell", "--no-report"])
    assert ran.exit_code == 0, ran.output
    (tmp_path / "again.py").write_text(f"{call}\nresult.model.save('python.json')", "utf-8")
    subprocess.run([sys.executable, "again.py"], check=True)
    for saved in ("shell", "python.json"):
        assert foldwise.load(saved).coefficients == pytest.approx(first.model.coefficients)


@pytest.mark.parametrize("data", ["parts/*.parquet", "parts"])
def test_the_command_of_many_files_works_from_the_folder_that_it_names(data, tmp_path, monkeypatch):
    (tmp_path / "parts").mkdir()
    for seed in range(2):
        noisy(30, seed=seed).write_parquet(tmp_path / "parts" / f"{seed}.parquet")
    page = report_html(foldwise.fit(tmp_path / data, "y", alpha=0))
    name = re.search("from the folder that holds '(.*?)'", words(page))[1]
    monkeypatch.chdir(next(tmp_path.rglob(name)).parent)
    ran = CliRunner().invoke(app, [*shlex.split(code_blocks(page)[0])[1:], "--no-report"])
    assert ran.exit_code == 0, ran.output


def test_what_no_flag_can_spell_is_given_in_python_alone(tmp_path):
    table = noisy(40).rename({"x0": "a,b"})
    table.write_csv(tmp_path / "t.csv")
    result = foldwise.fit(tmp_path / "t.csv", "y", features=["a,b", "x1"], no_report=True)
    assert shell_command(result) is None
    assert "features=['a,b', 'x1']" in python_call(result)
    assert shell_command(foldwise.fit(table, "y", no_report=True)) is None


def test_a_perfect_fit_on_three_rows_has_a_report():
    table = pl.DataFrame({"x": [1, 2, 3], "y": [1, 2, 3]})
    assert "from 1 column. It learned from 3 rows" in says(table, target="y", no_intercept=True)
