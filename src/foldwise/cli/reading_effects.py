"""The subcommands that read the effects of a saved model."""

import csv
import itertools
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from foldwise.cli import common
from foldwise.cli.common import option
from foldwise.messages import say

if TYPE_CHECKING:
    import polars as pl

_Name = Annotated[str, typer.Argument(metavar="NAME", help=say("A column, or a pair such as a:b."))]
_AT = say("Values, with commas between. For a pair, give it twice: once for each column.")


def _print_json(key: str, table: "pl.DataFrame") -> None:
    common.print_json({key: json.loads(table.write_json())})


def _values(text: str) -> list[str]:
    """Quotes keep a level's own comma."""
    return next(csv.reader([text], skipinitialspace=True), [])


@common.summary(
    say("Print one effect along its column, on the scale of the link, with its 95% band.")
)
def effect(
    model: common.ModelFile,
    name: _Name,
    at: Annotated[list[str] | None, option("A,B", _AT)] = None,
    as_json: common.AsJson = False,
) -> None:
    """
    ```
    foldwise effect houses.foldwise area --at 50,100,150
    ```
    """
    from foldwise.model.interpreting.effects import effect_table
    from foldwise.model.model import load
    from foldwise.terminal import effect_screens, output

    points: Any = None
    if at:
        points = list(itertools.product(*map(_values, at))) if at[1:] else _values(at[0])
    table = effect_table(load(model), name, points)
    if as_json:
        _print_json("effect", table)
    else:
        output.show(effect_screens.effect_screen(table))


@common.summary(say("Draw one effect as an SVG picture."))
def plot(
    model: common.ModelFile,
    name: _Name,
    out: Annotated[Path | None, option("FILE", say("Standard output by default."))] = None,
) -> None:
    """
    ```
    foldwise plot houses.foldwise area --out area.svg
    ```
    """
    from foldwise.model.model import load
    from foldwise.report.effect_plot import effect_plot, write_plot

    picture = effect_plot(load(model), name)
    if out is None:
        sys.stdout.buffer.write(picture.svg.encode() + b"\n")
    else:
        write_plot(picture, out)


@common.summary(
    say("Print each column's average marginal effect over the rows, in the target's units.")
)
@common.takes_options
def effects(
    model: common.ModelFile,
    data: common.Data,
    by: Annotated[str | None, option("COLUMN", say("Average within each of its groups."))] = None,
    weights: common.Weights = None,
    counts: common.Counts = None,
    as_json: common.AsJson = False,
    **reading: Any,
) -> None:
    """
    ```
    foldwise effects houses.foldwise houses.csv
    ```
    """
    from foldwise.model.interpreting.marginal_effects import marginal_effects
    from foldwise.model.model import load
    from foldwise.model.prediction import open_new_rows
    from foldwise.terminal import effect_screens, new_rows_screens, output

    fitted = load(model)
    with open_new_rows(data, reading) as raw:
        table, notices = marginal_effects(fitted, raw, weights, counts, by=by)
    if as_json:
        _print_json("effects", table)
    else:
        if by is not None:
            table = effect_screens.with_named_groups(table)
        output.show(new_rows_screens.marginal_effects_screen(fitted, table))
    common.print_notices(notices)


@common.summary(say("Print the mean prediction with every row set to each value of one column."))
@common.takes_options
def means(
    model: common.ModelFile,
    data: common.Data,
    column: Annotated[str, typer.Argument(metavar="COLUMN", help=say("The column to set."))],
    at: Annotated[
        str | None, option("A,B", say("Its values; by default, levels or tenths."))
    ] = None,
    weights: common.Weights = None,
    counts: common.Counts = None,
    as_json: common.AsJson = False,
    **reading: Any,
) -> None:
    """
    ```
    foldwise means trial.foldwise trial.csv arm
    ```
    """
    from foldwise.model.interpreting.predicted_means import predicted_means
    from foldwise.model.model import load
    from foldwise.model.prediction import open_new_rows
    from foldwise.terminal import effect_screens, output

    fitted, values = load(model), _values(at) if at else None
    with open_new_rows(data, reading) as raw:
        table, notices = predicted_means(fitted, raw, column, values, weights, counts)
    if as_json:
        _print_json("means", table)
    else:
        output.show(effect_screens.means_screen(table))
    common.print_notices(notices)


@common.summary(say("Test linear statements about the coefficients, all at once."))
def test(
    model: common.ModelFile,
    statements: Annotated[
        list[str], typer.Argument(metavar="STATEMENT...", help=say("As in a = b."))
    ],
    as_json: common.AsJson = False,
) -> None:
    """
    ```
    foldwise test trial.foldwise "arm[b] = arm[c]" "age = 0"
    ```
    """
    import msgspec

    from foldwise.model.interpreting.statements import wald_test
    from foldwise.model.model import load
    from foldwise.terminal import effect_screens, output

    fitted = load(model)
    found = wald_test(fitted, statements)
    if as_json:
        common.print_json(msgspec.to_builtins(found))
    else:
        output.show(effect_screens.wald_screen(found, fitted.inference.degrees_of_freedom))
