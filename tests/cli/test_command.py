import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from pytest import approx
from rich.cells import cell_len
from samples import PENGUINS, houses

import foldwise

COMMAND = [sys.executable, "-c", "from foldwise.cli.app import main; main()"]


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize(
    ("target", "score"), [("body_mass_g", "RMSE"), ("sex", "AUC"), ("species", "Accuracy")]
)
def test_the_main_job(run, target, score):
    done = run("fit", PENGUINS, "--target", target)
    assert (done.returncode, done.stderr) == (0, "")
    for words in [
        "344 rows",
        "1. Cross-validate",
        "4. Retrain",
        "step 2's model",
        score,
        "baseline",
        "bill_depth_mm",
    ]:
        assert words in done.stdout
    always = {"model.json", "splits.csv", "losses.json"}
    assert set(contents("penguins.foldwise")) == {"report.html", *always}
    assert "flipper_length_mm" in run("show", "penguins.foldwise").stdout
    assert score in run("score", "penguins.foldwise", PENGUINS).stdout
    run("fit", PENGUINS, "--target", target, "--no-report")
    assert set(contents("penguins.foldwise")) == always


def test_json_is_what_python_gives(run):
    options = [
        "--alpha",
        "0,0.1",
        "--degree",
        "1,2",
        "--drop",
        "year",
        "--penalty-factors",
        "island=2",
    ]
    done = run("fit", PENGUINS, "--target", "sex", "--json", "--no-report", *options)
    expected = foldwise.fit(
        PENGUINS, "sex", alpha=[0, 0.1], degree=[1, 2], drop=["year"], penalty_factors={"island": 2}
    )
    assert json.loads(done.stdout) == expected.to_dict()


@pytest.mark.parametrize(
    ("content", "options", "status", "words"),
    [
        (None, [], 2, "no file"),
        ("x,y\n", [], 2, "empty"),
        ("x,yy\n1,2\n2,3\n", [], 2, "Did you mean 'yy'"),
        ("x,y\n1,a\n2,a\n3,a\n", [], 2, "one class"),
        ("x,y\n1,2\ninf,3\n3,5\n", [], 2, "line 3"),
        ("x,y\n1,2\n2,3\n3,5\n", ["--alpha", "lots"], 2, "--alpha"),
        ("x,y\n1,2\n2,3\n3,5\n", ["--test-size", "1.5"], 2, "--test-size"),
        ("x,y\n1,2\n2,3\n3,5\n", ["--solver", "gd", "--learning-rate", "9"], 3, "learning rate"),
        ("x,y\n1,a\n2,a\n3,b\n4,b\n", ["--alpha", "0"], 3, "'x' separates"),
    ],
)
def test_failures_name_the_cause_and_keep_earlier_output(run, content, options, status, words):
    run("fit", PENGUINS, "--target", "sex", "--out", "out", "--no-report")
    before = contents("out")
    if content is not None:
        Path("t.csv").write_text(content)
    done = run("fit", "t.csv", "--target", "y", "--out", "out", *options)
    assert done.returncode == status
    assert bool(done.stdout) == ("gd" in options)  # a failed descent shows where it got to
    assert words in done.stderr
    assert contents("out") == before


def test_predict_keeps_columns_as_written_and_as_text(run):
    houses("linear").write_csv("t.csv")
    run("fit", "t.csv", "--target", "y", "--no-report")
    Path("new.csv").write_text("ID;KIND;age;area;memo\n007;Loft;3;80,5;=1+1\n008;yurt;4;;ok\n")
    done = run("predict", "t.foldwise", "new.csv", "--keep", "id,memo", "--interval", 0.9)
    first, _ = csv.DictReader(io.StringIO(done.stdout))
    assert (first["ID"], first["memo"]) == ("007", "'=1+1")
    expected = foldwise.load("t.foldwise").predict([{"area": 80.5, "age": 3, "kind": "loft"}])
    assert float(first["lower"]) < float(first["prediction"]) == approx(expected[0])
    assert "unseen" in done.stderr
    assert "missing" in done.stderr
    assert run("predict", "t.foldwise", "new.csv", "--out", "new.csv").returncode == 2


def test_a_code_stays_a_label_when_predicting(run):
    Path("t.csv").write_text("zip,y\n" + "01,1\n02,5\n10,9\n01,2\n02,6\n10,10\n")
    run("fit", "t.csv", "--target", "y", "--alpha", 0, "--no-report")
    Path("new.csv").write_text("zip\n10\n")
    assert float(run("predict", "t.foldwise", "new.csv").stdout.split()[1]) == approx(9.5)


def test_korean_lines_up_and_names_stay_text(run):
    table = houses("linear", gaps=False).rename({"area": "전용면적", "age": "[red]a\x1b[2Jge"})
    table.write_parquet("t.parquet")
    screen = run("fit", "t.parquet", "--target", "y", "--shapes", "none", "--no-report").stdout
    assert "\x1b" not in screen
    assert "[red]a" in screen
    rows = [line for line in screen.splitlines() if line.startswith(("  전용면적", "  kind["))]
    assert len(rows) >= 3
    assert len(set(map(cell_len, rows))) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_progress_shows_on_a_terminal(tmp_path):
    ours, theirs = os.openpty()
    code = "import foldwise.terminal.progress as p; p._QUIET_SECONDS = -1;" + COMMAND[2]
    words = ["fit", PENGUINS, "--target", "sex", "--no-report", "--json", "--out", tmp_path]
    environment = {**os.environ, "TERM": "xterm"}
    done = subprocess.run(
        [*COMMAND[:2], code, *words],
        stdout=subprocess.PIPE,
        stderr=theirs,
        env=environment,
        timeout=60,
    )
    assert json.loads(done.stdout)["task"] == "logistic"
    assert b"of 344 rows" in os.read(ours, 65536)


def test_a_glob_is_repeated_as_a_glob(run):
    Path("sales").mkdir()
    for year in (2025, 2026):
        houses("linear", seed=year).write_parquet(f"sales/{year}.parquet")
    assert run("fit", "sales/202*.parquet", "--target", "y").returncode == 0
    assert "sales/202*.parquet" in Path("sales.foldwise/report.html").read_text(encoding="utf-8")


def test_version_and_help(run):
    assert run("--version").stdout.strip() == f"foldwise {foldwise.__version__}"
    assert "--install-completion" in run("--help").stdout
    assert "foldwise fit houses.csv" in run("fit", "--help").stdout


def test_a_missing_extra_names_its_install_command(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    done = run("fit", PENGUINS, "--target", "sex", "--scheduler", "tcp://127.0.0.1:1")
    assert done.returncode == 2
    assert 'pip install ".[dask]"' in done.stderr
