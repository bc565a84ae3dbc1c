import numpy as np
import polars as pl

import foldwise


def test_the_search_stays_finite_where_many_classes_are_separated():
    rng = np.random.default_rng(0)
    kind = np.arange(360) % 12
    x = 3 * rng.normal(size=(12, 8))[kind] + 0.3 * rng.normal(size=(360, 8))
    data = pl.DataFrame(x).with_columns(kind="k" + pl.Series(kind).cast(pl.String))
    sizes = foldwise.fit(data, "kind", no_report=True).to_dict()["sizes"]
    assert max(size["loss"] for size in sizes) < np.log(12)
    assert sizes[-1]["loss"] < 0.05
