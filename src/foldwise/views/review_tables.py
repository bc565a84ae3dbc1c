"""The lift table and the table of drift, as cells and captions."""

from collections.abc import Sequence

import polars as pl

from foldwise.formatting import number, percent, shown_of
from foldwise.metrics.lift import Tenth
from foldwise.model.schema import ModelData

Table = tuple[list[str], list[list[str]], str]  # the header, the rows and the caption
_MOST_DRIFTED = 25


def lift_cells(model: ModelData, tenths: Sequence[Tenth]) -> Table:
    is_several, has_shares = model.margins > 1, any(t.lift is not None for t in tenths)
    header = ["class"] * is_several + ["tenth", "predicted", "actual"]
    header += ["lift", "captured"] * has_shares
    rows = [
        [str(t.label)] * is_several
        + [str(t.tenth), number(t.predicted), number(t.actual)]
        + [number(t.lift, 3), percent(t.captured)] * has_shares
        for t in tenths
    ]
    caption = "Rows are cut into ten groups of equal weight, from the highest predictions down."
    if model.exposure:
        caption += f" The values are rates for a '{model.exposure}' of 1."
    if has_shares:
        caption += (
            " Lift is a group's actual value over that of all rows. Captured is the share of the"
            " whole that it and the groups above it hold."
        )
    return header, rows, caption


def drift_cells(drift: pl.DataFrame) -> Table:
    header = ["column", "PSI", "size", "moved most", "training", "new"]
    rows = [
        [column, f"{psi:.3f}", size, moved, percent(old), percent(new)]
        for column, psi, size, _, moved, old, new in drift.head(_MOST_DRIFTED).rows()
    ]
    caption = (
        "The population stability index (PSI) is small below 0.1, and large from 0.25. The last "
        "columns give the bin that adds most to it, and that bin's share of the rows."
    )
    return header, rows, caption + shown_of(len(rows), len(drift), "first; --json has all")
