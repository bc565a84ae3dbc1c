import os
import subprocess
import sys

import pytest

# Workers fill every core already. BLAS's idle threads would spin, and slow SciPy's fits tenfold.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Run the command in this process, in a scratch folder."""
    from foldwise.cli.app import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def command(*words):
        monkeypatch.setattr(sys, "argv", ["foldwise", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        return subprocess.CompletedProcess(words, ended.value.code, *capfd.readouterr())

    return command


@pytest.fixture
def long_from(monkeypatch):
    """Make a table with more rows than this take the route of long ones."""

    def patch(rows):
        monkeypatch.setattr("foldwise.fitting.rows.SHORT_ROWS", rows)
        monkeypatch.setattr("foldwise.workflow.search.residuals.SHORT_ROWS", rows)

    return patch


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that start a browser are slow, and run apart with `-m browser`."""
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker("browser")
