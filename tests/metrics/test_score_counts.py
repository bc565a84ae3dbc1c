"""Scoring a saved model on weighted or counted rows."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import fit_once, houses

from foldwise import InputError


def test_counts_narrow_the_intervals_and_weights_do_not():
    table = houses("linear", gaps=False)
    model, table = fit_once(table).model, table.with_columns(n=pl.lit(100))

    def reach(**how):
        gain = model.score(table, **how)["gain"]
        return gain.upper - gain.value

    assert reach(weights="n") == approx(reach())
    assert reach(counts="n") == approx(reach() / np.sqrt(100))
    with pytest.raises(InputError, match="counts="):
        model.score(table, weights="n", counts="n")
