"""The lift table and the table of drift, as cells and captions."""

import re
from collections.abc import Sequence

import polars as pl

from foldwise.formatting import number, percent
from foldwise.messages import joined, say, sentences
from foldwise.metrics.lift import Tenth
from foldwise.model.schema import ModelData
from foldwise.views.captions import describe_cut

Table = tuple[Sequence[str], list[list[str]], str]  # the header, the rows and the caption
_MOST_DRIFTED = 25
_SIZES = {
    "small": say("small"),
    "moderate": say("moderate"),
    "large": say("large"),
    "too few rows": say("too few rows"),
}


def lift_cells(model: ModelData, tenths: Sequence[Tenth]) -> Table:
    is_several, has_shares = model.margins > 1, any(t.lift is not None for t in tenths)
    header = [say("class")] * is_several + [say("tenth"), say("predicted"), say("actual")]
    header += [say("lift"), say("captured")] * has_shares
    rows = [
        [str(t.label)] * is_several
        + [str(t.tenth), number(t.predicted), number(t.actual)]
        + [number(t.lift, 3), percent(t.captured)] * has_shares
        for t in tenths
    ]
    caption = say(
        "Rows are cut into ten groups of equal weight, from the highest predictions down."
    )
    if model.exposure:
        caption = sentences(
            caption, say("The values are rates for a '{exposure}' of 1.", exposure=model.exposure)
        )
    if has_shares:
        caption = sentences(
            caption,
            say(
                "Lift is a group's actual value over that of all rows. Captured is the share "
                "of the whole that it and the groups above it hold."
            ),
        )
    return header, rows, caption


def _drifted(column: str) -> str:
    if label := re.fullmatch(r"prediction(\[.*\])?", column):
        return joined([say("prediction"), label[1]], "")
    return column


def drift_cells(drift: pl.DataFrame) -> Table:
    header = [say("column"), "PSI", say("size"), say("moved most"), say("training"), say("new")]
    rows = [
        [_drifted(column), f"{psi:.3f}", _SIZES[size], moved, percent(old), percent(new)]
        for column, psi, size, _, moved, old, new in drift.head(_MOST_DRIFTED).rows()
    ]
    caption = say(
        "The population stability index (PSI) is small below 0.1, and large from 0.25. The last "
        "columns give the bin that adds most to it, and that bin's share of the rows."
    )
    return header, rows, sentences(caption, describe_cut(len(rows), len(drift), "json"))
