"""The subcommands that use a saved model."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from foldwise.cli import common
from foldwise.cli.common import option
from foldwise.errors import InputError
from foldwise.formatting import printable
from foldwise.messages import say
from foldwise.system.files import write_file
from foldwise.system.overwriting import FilesRead

if TYPE_CHECKING:
    import polars as pl


@common.summary(
    say("Write CSV with a prediction for each row, in order. Columns are matched by name."),
    say("A model with an exposure predicts each row's total. One with trials predicts a share."),
)
@common.takes_options
def predict(
    model: common.ModelFile,
    data: common.Data,
    out: Annotated[Path | None, option("FILE", say("Standard output by default."))] = None,
    interval: Annotated[float | None, option("0.95", say("Add lower and upper bounds."))] = None,
    keep: Annotated[str, option("A,B", say("Columns to carry into the output."))] = "",
    contributions: Annotated[bool, option("", common.SHARES, None, "--contributions")] = False,
    reasons: Annotated[int | None, option("N", common.REASONS)] = None,
    toward: Annotated[str | None, option("WAY", common.TOWARD)] = None,
    points: Annotated[str | None, option("600:50:20", common.POINTS)] = None,
    **reading: Any,
) -> None:
    """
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
        predictor = Predictor(fitted, raw, with_sizes=interval is not None)
        frames = predictor.frames(interval, keep, contributions, reasons, toward, points)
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


@common.summary(
    say("Score a saved model on new rows whose target is known, with its lift and their drift.")
)
@common.takes_options
def score(
    model: common.ModelFile,
    data: common.Data,
    by: Annotated[str | None, option("COLUMN", say("Score each of its groups or periods."))] = None,
    out: Annotated[Path | None, option("FILE", say("Also write the groups as CSV."))] = None,
    weights: common.Weights = None,
    counts: common.Counts = None,
    as_json: common.AsJson = False,
    **reading: Any,
) -> None:
    """
    ```
    foldwise score houses.foldwise sales_2027.csv
    foldwise score houses.foldwise sales_2027.csv --by district --out districts.csv
    ```
    """
    import msgspec

    from foldwise.metrics.scores import scores_dict
    from foldwise.model.model import load
    from foldwise.model.new_scores import score_table
    from foldwise.model.prediction import open_new_rows
    from foldwise.system.safe_csv import csv_bytes
    from foldwise.terminal import new_rows_screens, output

    fitted = load(model)
    if out is not None:
        if by is None:
            raise InputError.saying("--out writes the scores of groups. Give --by too.")
        FilesRead.of(data, [common.model_file(model)]).protect(out)
    with_drift = fitted.reference is not None and (as_json or by is None)
    with open_new_rows(data, reading) as raw:
        found = score_table(fitted, raw, weights, counts, with_drift=with_drift, by=by)
    if out is not None and (groups := found.groups) is not None:
        FilesRead.of(files=raw.files).protect(out)
        write_file(out, lambda scratch: scratch.write_bytes(common.for_excel(csv_bytes(groups))))
    if as_json:
        drifted = None if found.drift is None else found.drift.to_dicts()
        scores, lift = scores_dict(found.scores), msgspec.to_builtins(found.lift)
        if found.groups is not None:
            scores["groups"] = found.groups.to_dicts()
        common.print_json({"rows": found.rows, **scores, "lift": lift, "drift": drifted})
    else:
        output.show(new_rows_screens.score_screen(fitted, found, raw.name))
    common.print_notices(found.notices)


@common.summary(
    say("Measure how far new rows are from a model's training rows. They need no target.")
)
@common.takes_options
def drift(
    model: common.ModelFile,
    data: common.Data,
    weights: common.Weights = None,
    counts: common.Counts = None,
    as_json: common.AsJson = False,
    **reading: Any,
) -> None:
    """
    ```
    foldwise drift houses.foldwise new_houses.csv
    ```
    """
    from foldwise.model.model import load
    from foldwise.model.prediction import open_new_rows
    from foldwise.model.review.drift import drift_table
    from foldwise.terminal import new_rows_screens, output

    fitted = load(model)
    with open_new_rows(data, reading) as raw:
        table, notices = drift_table(fitted, raw, weights, counts)
    if as_json:
        common.print_json({"drift": table.to_dicts()})
    else:
        output.show(new_rows_screens.drift_screen(table, raw.name))
    common.print_notices(notices)


@common.summary(
    say("Print a saved model: the columns that it needs, its test scores and every coefficient.")
)
def show(model: common.ModelFile) -> None:
    """
    ```
    foldwise show houses.foldwise
    ```
    """
    from foldwise.model.model import load
    from foldwise.terminal import model_screen, output

    output.show(model_screen.model_screen(load(model)))
