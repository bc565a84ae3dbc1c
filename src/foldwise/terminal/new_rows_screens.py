"""The screens of `foldwise score`, `drift` and `effects`: a saved model on new rows."""

from collections.abc import Iterator

import polars as pl
from rich.console import RenderableType, group

from foldwise.formatting import between, number
from foldwise.model.new_scores import NewScores
from foldwise.model.review.drift import NO_REFERENCE
from foldwise.model.schema import ModelData
from foldwise.notes import counted
from foldwise.terminal.model_screen import scores_grid
from foldwise.terminal.output import grid, paragraph, text
from foldwise.views.captions import describe_baseline, describe_marginal_effects
from foldwise.views.review_tables import Table, drift_cells, lift_cells
from foldwise.views.target_words import TargetWords


@group()
def score_screen(model: ModelData, found: NewScores, data_name: str) -> Iterator[RenderableType]:
    rows = counted(found.rows, "row")
    yield text(f"Scores for {model.target.column} on {rows} of {data_name}", "bold")
    yield scores_grid(model, found.scores)
    yield paragraph(describe_baseline(model), "dim")
    if found.lift:
        yield _titled("\nLift by tenth", lift_cells(model, found.lift), numeric=True)
    if found.drift is None:
        yield paragraph(NO_REFERENCE, "dim")
    else:
        yield _titled("\nDrift from the training rows", drift_cells(found.drift))


def drift_screen(drift: pl.DataFrame, data_name: str) -> RenderableType:
    return _titled(f"Drift of {data_name} from the training rows", drift_cells(drift))


@group()
def marginal_effects_screen(model: ModelData, table: pl.DataFrame) -> Iterator[RenderableType]:
    words = TargetWords(model)
    subject = f"'{model.target.column}'"
    if model.task == "logistic":
        subject = words.predicted if model.margins == 1 else f"the chance of each {subject}"
    rows = [
        [" ".join(names), number(effect), number(error, 3), between(lower, upper)]
        for *names, effect, error, lower, upper in table.rows()
    ]
    yield text(f"Average marginal effects on {subject}", "bold")
    yield grid(rows, ["term", "effect", "std. error", "95% interval"], numeric=True)
    yield paragraph(describe_marginal_effects(model), "dim")


@group()
def _titled(title: str, table: Table, *, numeric: bool = False) -> Iterator[RenderableType]:
    header, rows, caption = table
    yield text(title, "bold")
    yield grid(rows, header, numeric=numeric)
    yield paragraph(caption, "dim")
