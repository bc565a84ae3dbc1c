"""What a fit keeps, and how often it reads."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from pytest import approx

import foldwise
from foldwise.engine.places.rebuilt import Rebuilt
from foldwise.reading.formats.columnar import FilePiece


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(-3, 3, (2, 600))
    return pl.DataFrame({"x": x, "z": z, "y": np.sin(x) + z + rng.normal(size=600)})


def test_a_file_is_decoded_once(table, tmp_path, monkeypatch):
    reads, read = Counter(), FilePiece.read

    def counted(piece, columns):
        reads.update(columns)
        return read(piece, columns)

    table.write_parquet(tmp_path / "t.parquet")
    monkeypatch.setattr(FilePiece, "read", counted)
    found = foldwise.fit(tmp_path / "t.parquet", "y", degree=1, no_report=True)
    assert reads == {"x": 1, "z": 1, "y": 1}
    assert found.final_loss == foldwise.fit(table, "y", degree=1, no_report=True).final_loss


@pytest.mark.parametrize(("task", "most"), [("linear", 0), ("logistic", 2)])
def test_the_folds_of_a_spline_keep_no_blocks(table, task, most, monkeypatch):
    sources, held, reduce = set(), [], Rebuilt.reduce

    def watched(source, kernel):
        sources.add(source)
        held.append(sum(own.held is not None for own in sources))
        return reduce(source, kernel)

    monkeypatch.setattr(Rebuilt, "reduce", watched)
    table = table.with_columns(pl.col("y") > 0) if task == "logistic" else table
    found = foldwise.fit(table, formula="y ~ ns(x, 4) + z", alpha=0.01, folds=5)
    assert (len(sources), max(held)) == (7, most)
    # The folds' rows were encoded again for the scores, and give the losses of the search.
    assert found.validation.scores["loss"].value == approx(found.cv[0].loss)
