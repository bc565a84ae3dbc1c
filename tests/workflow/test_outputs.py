"""No output replaces an input or a user's own file, and a failed save changes nothing."""

import os
import sys
from pathlib import Path

import pytest
from samples import houses

import foldwise
from foldwise import api

QUICK = {"alpha": 0, "folds": 0}


def tree(folder="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@pytest.fixture(scope="module")
def result():
    return foldwise.fit(houses("linear"), "y", **QUICK)


@pytest.fixture
def files(run, result):
    Path("parts").mkdir()
    for name in "ab":
        houses("linear").write_parquet(f"parts/{name}.parquet")
    houses("linear").write_csv("t.csv")
    Path("soft").symlink_to("parts")
    os.link("parts/a.parquet", "hard.parquet")
    Path("lab.html").write_text("my own page")
    result.save("m", report=False)


@pytest.mark.parametrize(
    "command",
    [
        "predict m parts --out parts/a.parquet",
        "predict m parts --out soft/a.parquet",
        "predict m parts --out hard.parquet",
        "predict m parts --out parts/new.csv",
        "predict m parts/*.parquet --out parts/b.parquet",
        "predict m **/*.csv --out deep/er/new.csv",
        "predict m - --out t.csv",
        "predict m t.csv --out m/model.json",
        "export m --format csv --out m/../m/model.json",
        "lab parts --target y --features area --out parts/a.parquet",
        "lab - --target y --features area --out t.csv",
        "lab",
        "fit parts --target y --out parts",
        "fit soft --target y --out parts/model",
        "fit parts/* --target y --out parts/model",
        "fit t.csv --target y --out t.csv/model",
    ],
)
def test_inputs_are_safe(run, files, monkeypatch, command):
    before = tree()
    monkeypatch.setattr(api, "four_steps", None)  # the refusal comes first
    with Path("t.csv").open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        done = run(*command.split())
    assert done.returncode == 2
    assert "--out" in done.stderr or "Name a folder" in done.stderr
    assert tree() == before


@pytest.mark.parametrize(("data", "out"), [("parts", "parts/_m"), ("parts/*.parquet", "parts")])
def test_output_may_go_where_the_reader_does_not_look(files, data, out):
    for _ in range(2):
        found = foldwise.fit(data, "y", out=out, no_report=True, **QUICK)
        assert found.rows["read"] == 2 * len(houses("linear"))


@pytest.mark.parametrize(
    ("name", "text"),
    [("report.html", "<p>mine"), ("model.json", "{}"), ("splits.csv", "row,part\n0,test\n")],
)
def test_a_users_own_file_is_kept(run, files, result, monkeypatch, name, text):
    Path("t.foldwise").mkdir()
    Path("t.foldwise", name).write_text(text)
    before = tree()
    monkeypatch.setattr(api, "four_steps", None)
    assert "did not write" in run("fit", "t.csv", "--target", "y").stderr
    for write in (lambda: result.save("t.foldwise"), lambda: result.report(f"t.foldwise/{name}")):
        with pytest.raises(foldwise.InputError, match="did not write"):
            write()
    assert tree() == before


def test_a_model_replaces_only_a_model(files, result):
    result.model.save("m/model.json")
    with pytest.raises(foldwise.InputError, match="did not write"):
        result.model.save("t.csv")


def test_no_report_leaves_a_users_report(files, result):
    Path("m/report.html").write_text("mine")
    result.save("m", report=False)
    assert Path("m/report.html").read_text() == "mine"


def test_a_result_remembers_what_it_read(files, monkeypatch):
    found = foldwise.fit("m/splits.csv", "row", features="part", **QUICK)
    monkeypatch.chdir("m")
    with pytest.raises(foldwise.InputError, match="being read"):
        found.save(".")


@pytest.mark.parametrize("failure", [OSError(5, "broken"), KeyboardInterrupt()])
@pytest.mark.parametrize("earlier", [True, False])
@pytest.mark.parametrize("renames", [0, 1, 2])
def test_a_save_that_fails_between_renames(
    tmp_path, monkeypatch, result, failure, earlier, renames
):
    if earlier:
        foldwise.fit(houses("linear", seed=5), "y", seed=1, out=tmp_path / "a/m", **QUICK)
    before, calls, rename = tree(tmp_path), iter(range(99)), Path.replace

    def failing(source, target):
        if next(calls) == renames:
            raise failure
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises((foldwise.InputError, KeyboardInterrupt)):
        result.save(tmp_path / "a/m")
    assert tree(tmp_path) == before
