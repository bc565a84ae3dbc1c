"""Rows on this machine under a memory limit: temporary files, and what cannot fit."""

import errno
import os
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from places_support import AtPass, assert_same, table_for, write
from samples import fit

import foldwise


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


def test_temporary_files_go_after_an_interrupt(tmp_path, scratch):
    def interrupt():
        assert list(scratch.glob("*/*"))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(
            write(table_for("binary"), tmp_path / "data"),
            memory_limit="1MB",
            progress=AtPass(4, interrupt),
        )
    assert not list(scratch.iterdir())


def test_a_full_disk_is_a_clear_error(tmp_path, scratch, monkeypatch):
    folder, opened = write(table_for("binary"), tmp_path / "data"), Path.open

    def full(path, mode="r", *more, **named):
        if scratch in path.parents:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return opened(path, mode, *more, **named)

    monkeypatch.setattr(Path, "open", full)
    with pytest.raises(foldwise.InputError, match=r"No space left.*TMPDIR"):
        fit(folder, memory_limit="1MB")
    assert not list(scratch.iterdir())


def test_a_model_too_large_for_the_limit_is_refused_before_it_is_built():
    table = pl.DataFrame({"shop": np.arange(8000) % 1900, "y": np.arange(8000.0)})
    with pytest.raises(foldwise.InputError, match=r"1,901 terms.*memory_limit="):
        fit(table, categorical="shop", memory_limit="500MB")


@pytest.mark.parametrize("task", ["linear", "multinomial"])
def test_clustered_errors_in_batches_that_fit_the_memory(task, monkeypatch):
    table, options = table_for(task), {"group": "person", "weights": "w", "alpha": 0}
    expected = fit(table, drop="kind", **options)
    monkeypatch.setattr("foldwise.engine.places.local.Local.spare", lambda _: 20_000)
    monkeypatch.setattr("foldwise.engine.places.local.Local.require", lambda *_: None)
    found = fit(table, drop="kind", **options)
    assert_same(found, expected)
    assert found.solver.passes > expected.solver.passes


def test_a_file_that_changes_between_passes_is_named(tmp_path):
    folder = write(table_for("linear"), tmp_path / "data")
    change = AtPass(3, lambda: table_for("linear")[:50].write_parquet(folder / "part-1.parquet"))
    with pytest.raises(foldwise.InputError, match=r"part-1\.parquet.*changed"):
        fit(folder, memory_limit="1MB", progress=change)
