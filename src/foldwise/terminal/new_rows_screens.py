"""The screens of `foldwise score`, `drift` and `effects`: a saved model on new rows."""

from collections.abc import Iterator

import polars as pl
from rich.console import RenderableType, group

from foldwise.formatting import between, number
from foldwise.messages import row_count, say
from foldwise.model.new_scores import NewScores
from foldwise.model.review.drift import NO_REFERENCE
from foldwise.model.schema import ModelData
from foldwise.terminal.model_screen import scores_grid
from foldwise.terminal.output import grid, paragraph, text
from foldwise.views.captions import describe_baseline, describe_marginal_effects
from foldwise.views.group_tables import group_score_cells, observed_cells
from foldwise.views.review_tables import Table, drift_cells, lift_cells
from foldwise.views.target_words import TargetWords


@group()
def score_screen(model: ModelData, found: NewScores, data_name: str) -> Iterator[RenderableType]:
    rows = row_count(found.rows)
    yield text(
        say(
            "Scores for {column} on {rows} of {data_name}",
            column=model.target.column,
            rows=rows,
            data_name=data_name,
        ),
        "bold",
    )
    yield scores_grid(model, found.scores)
    yield paragraph(describe_baseline(model), "dim")
    if found.groups is not None:
        observed, scores = (
            observed_cells(model, found.groups),
            group_score_cells(model, found.groups),
        )
        yield text("")
        yield _titled(say("Observed against predicted"), observed, numeric=True)
        yield text("")
        yield _titled(say("Scores of each group"), scores, numeric=True)
        return
    if found.lift:
        yield text("")
        yield _titled(say("Lift by tenth"), lift_cells(model, found.lift), numeric=True)
    if found.drift is None:
        yield paragraph(NO_REFERENCE, "dim")
    else:
        yield text("")
        yield _titled(say("Drift from the training rows"), drift_cells(found.drift))


def drift_screen(drift: pl.DataFrame, data_name: str) -> RenderableType:
    return _titled(
        say("Drift of {data_name} from the training rows", data_name=data_name), drift_cells(drift)
    )


@group()
def marginal_effects_screen(model: ModelData, table: pl.DataFrame) -> Iterator[RenderableType]:
    words = TargetWords(model)
    subject = f"'{model.target.column}'"
    if model.task in ("logistic", "ordinal", "quantile"):
        subject = (
            words.predicted
            if not model.target.classes[2:]
            else say("the chance of each '{column}'", column=model.target.column)
        )
    rows = [
        [" ".join(names), number(effect), number(error, 3), between(lower, upper)]
        for *names, effect, error, lower, upper in table.rows()
    ]
    yield text(say("Average marginal effects on {subject}", subject=subject), "bold")
    yield grid(
        rows, [say("term"), say("effect"), say("std. error"), say("95% interval")], numeric=True
    )
    yield paragraph(describe_marginal_effects(model), "dim")


@group()
def _titled(title: str, table: Table, *, numeric: bool = False) -> Iterator[RenderableType]:
    header, rows, caption = table
    yield text(title, "bold")
    yield grid(rows, header, numeric=numeric)
    yield paragraph(caption, "dim")
