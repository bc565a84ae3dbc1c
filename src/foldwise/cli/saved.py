"""The subcommands that use a saved model."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from foldwise.cli import common
from foldwise.cli.common import option
from foldwise.formatting import printable
from foldwise.notes import counted
from foldwise.system.files import write_file
from foldwise.system.overwriting import FilesRead

if TYPE_CHECKING:
    import polars as pl

_SHARES = "Add each column's share of the prediction."


@common.takes_options
def predict(
    model: common.ModelFile,
    data: common.Data,
    out: Annotated[Path | None, option("FILE", "Standard output by default.")] = None,
    interval: Annotated[float | None, option("0.95", "Add lower and upper bounds.")] = None,
    keep: Annotated[str, option("A,B", "Columns to carry into the output.")] = "",
    contributions: Annotated[bool, option("", _SHARES, None, "--contributions")] = False,
    **reading: Any,
) -> None:
    """Write CSV with a prediction for each row, in order. Columns are matched by name.

    A model with an exposure predicts each row's total. One with trials predicts a share.

    ```
    foldwise predict houses.foldwise new.csv --keep id --interval 0.95 --out prices.csv
    ```
    """
    from foldwise.model.model import load
    from foldwise.model.prediction import Predictor, open_new_rows
    from foldwise.system.safe_csv import save_csv, write_csv

    fitted = load(model)
    if out is not None:  # reading alone can take long
        FilesRead.of(data, [common.model_file(model)]).protect(out)
    with open_new_rows(data, reading) as raw:
        predictor = Predictor(fitted, raw, with_trials=interval is not None)
        frames = predictor.frames(interval, keep, contributions)
        if out is None:
            shown = map(_for_terminal, frames) if sys.stdout.isatty() else frames
            write_csv(shown, sys.stdout.buffer)
        else:
            FilesRead.of(files=raw.files).protect(out)
            write_file(out, lambda scratch: save_csv(frames, scratch))
    common.print_notices(predictor.notices())


def _for_terminal(frame: "pl.DataFrame") -> "pl.DataFrame":
    import polars as pl

    cells = pl.col(pl.String).map_elements(printable, pl.String)
    return frame.with_columns(cells).rename(printable)


@common.takes_options
def score(
    model: common.ModelFile,
    data: common.Data,
    weights: Annotated[str | None, option("COLUMN", "How much each row matters.")] = None,
    counts: Annotated[str | None, option("COLUMN", "How many times each row occurred.")] = None,
    as_json: common.AsJson = False,
    **reading: Any,
) -> None:
    """Score a saved model on new rows whose target is known.

    ```
    foldwise score houses.foldwise sales_2027.csv
    ```
    """
    from foldwise.metrics.scores import scores_dict
    from foldwise.model.model import load
    from foldwise.model.new_scores import score_table
    from foldwise.model.prediction import open_new_rows
    from foldwise.terminal import model_screen, output
    from foldwise.views.captions import describe_baseline

    fitted = load(model)
    with open_new_rows(data, reading) as raw:
        scores, rows, notices = score_table(fitted, raw, weights, counts)
    if as_json:
        common.print_json({"rows": rows, **scores_dict(scores)})
    else:
        heading = f"Scores for {fitted.target.column} on {counted(rows, 'row')} of {raw.name}"
        output.show(output.text(heading, "bold"))
        output.show(model_screen.scores_grid(fitted, scores))
        output.show(output.paragraph(describe_baseline(fitted), "dim"))
    common.print_notices(notices)


def show(model: common.ModelFile) -> None:
    """Print a saved model: the columns that it needs, its test scores and every coefficient.

    ```
    foldwise show houses.foldwise
    ```
    """
    from foldwise.model.model import load
    from foldwise.terminal import model_screen, output

    output.show(model_screen.model_screen(load(model)))
