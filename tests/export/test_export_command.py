"""`foldwise export`, and what importing the exports costs."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from export_support import fit
from typer.testing import CliRunner

import foldwise
from foldwise import export
from foldwise.cli.app import app


@pytest.fixture
def saved(tmp_path):
    fit({"면적": np.arange(20.0), "y": np.arange(20.0) % 7}, target="y").save(
        tmp_path / "model.json"
    )
    return tmp_path


def run(*arguments):
    return CliRunner().invoke(app, ["export", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize("name", ["sql", "csv", "markdown", "latex"])
def test_text_goes_to_standard_output_or_a_file(saved, name):
    expected = getattr(export, f"to_{name}")(foldwise.load(saved)).encode()
    assert run(saved, "--format", name).stdout_bytes == expected
    assert run(saved, "--format", name, "--out", saved / "out").stdout == ""
    assert (saved / "out").read_bytes() == expected


def test_sql_options(saved):
    options = ["--dialect", "PostgreSQL", "--table", "s.t", "--keep", "id, name"]
    expected = export.to_sql(foldwise.load(saved), "postgres", "s.t", ["id", "name"])
    assert run(saved, "--format", "sql", *options).stdout == expected


def test_onnx(saved):
    run(saved, "--format", "onnx", "--out", saved / "m.onnx")
    expected = export.to_onnx(foldwise.load(saved)).SerializeToString()
    assert (saved / "m.onnx").read_bytes() == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--format sql --out model.json", "would replace"),
        ("--format sql --dialect oracle --out old", "oracle"),
        ("--format csv --keep id --out old", "--keep applies only"),
        ("--format onnx", "--out"),
    ],
)
def test_a_refusal_changes_no_file(saved, monkeypatch, options, message):
    monkeypatch.chdir(saved)
    (saved / "old").write_text("old")
    before = {path: path.read_bytes() for path in saved.iterdir()}
    with pytest.raises(foldwise.InputError, match=message):
        run(saved, *options.split())
    assert {path: path.read_bytes() for path in saved.iterdir()} == before


@pytest.mark.parametrize(("module", "extra"), [("sqlglot", "sql"), ("onnx", "onnx")])
def test_a_missing_extra_is_named(saved, monkeypatch, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(foldwise.InputError, match=f"'{extra}' extra"):
        run(saved, "--format", extra, "--out", saved / "out")


def test_extras_are_imported_only_when_needed():
    code = "import sys, foldwise.export; print({'sqlglot', 'onnx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_csv_says_on_standard_error_that_shapes_are_left_out():
    found = run(Path(__file__).parents[1] / "saved_models/2/monotone.json", "--format", "csv")
    note = "Note: The model also has 1 curve and 1 pair, which this table leaves out.\n"
    assert found.stderr == note
    assert found.stdout.startswith("term,")
