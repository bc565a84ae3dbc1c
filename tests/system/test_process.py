"""Signals, broken streams and forks."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from samples import PENGUINS

import foldwise
from foldwise.system.files import Scratch

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and fork")
MAIN = "from foldwise.cli.app import main; main()"
MODEL = Path(__file__).parents[1] / "saved_models/1/linear.json"
PREDICT = ["predict", MODEL, MODEL.with_name("rows.csv")]


def python(code, *words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run([sys.executable, "-c", code, *words], text=True, timeout=120, **options)


@pytest.mark.parametrize("words", [PREDICT, ["--version"], ["--help"]])
def test_a_full_standard_output(words):
    with Path("/dev/full").open("w") as full:
        done = python(MAIN, *words, stdout=full)
    assert done.returncode == 2
    assert done.stderr.endswith("Cannot write to standard output: No space left on device.\n")


def test_a_closed_standard_output():
    reader, writer = os.pipe()
    os.close(reader)
    done = python(MAIN, "--version", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, "")
    done = python(MAIN, *PREDICT, preexec_fn=lambda: os.close(1))
    assert done.returncode == 2
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("name", ["SIGINT", "SIGHUP", "SIGTERM"])
def test_signals_while_spilling_leave_nothing(tmp_path, name):
    code = f"""
import os, shutil, signal, polars
signal.signal(signal.{name}, signal.SIG_DFL)
def signalling(function):
    def call(*args, **options):
        os.kill(os.getpid(), signal.{name})
        return function(*args, **options)
    return call
polars.DataFrame.write_ipc = signalling(polars.DataFrame.write_ipc)
shutil.rmtree = signalling(shutil.rmtree)
{MAIN}"""
    words = ["fit", PENGUINS, "--target", "sex", "--memory-limit", "100KB"]
    done = python(code, *words, cwd=tmp_path, env={**os.environ, "TMPDIR": str(tmp_path)})
    assert (done.returncode, done.stderr) == (128 + getattr(signal, name), "")
    assert not list(tmp_path.iterdir())


def test_removal_outlasts_an_interrupt_and_a_late_writer(monkeypatch):
    scratch, remove = Scratch(), shutil.rmtree
    with scratch.new_file() as path:
        path.touch()

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    rounds = iter([interrupt, lambda *_, **__: path.touch(), remove])
    monkeypatch.setattr(shutil, "rmtree", lambda *args, **options: next(rounds)(*args, **options))
    with pytest.raises(KeyboardInterrupt):
        scratch.close()
    with pytest.raises(foldwise.InputError), scratch.new_file():
        pass
    assert not path.parent.exists()


def test_a_fork_works_or_names_spawn():
    code = """
import multiprocessing, sys, polars
def job():
    import foldwise
    try:
        return len(foldwise.load(sys.argv[1]).predict(sys.argv[2]))
    except foldwise.InputError as error:
        return "spawn" in str(error)
def polars_first():
    polars.LazyFrame({"a": [2, 1]}).sort("a").collect()
    return job()
def forked(function):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(pool.apply_async(function).get(60))
forked(job)
forked(polars_first)
polars.LazyFrame({"a": [2, 1]}).sort("a").collect()
forked(job)
job()
forked(job)
"""
    assert python(code, *PREDICT[1:]).stdout.split() == ["10", "10", "True", "True"]


def test_globs_reach_the_reader_unexpanded(run, monkeypatch):
    from typer.core import TyperGroup

    monkeypatch.setattr(
        TyperGroup, "main", lambda _, windows_expand_args=True: sys.exit(windows_expand_args)
    )
    assert run("fit", "*.parquet").returncode is False
