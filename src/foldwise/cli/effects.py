"""The subcommand that averages each column's effect over some rows."""

from typing import Any

from foldwise.cli import common


@common.takes_options
def effects(
    model: common.ModelFile,
    data: common.Data,
    weights: common.Weights = None,
    counts: common.Counts = None,
    as_json: common.AsJson = False,
    **reading: Any,
) -> None:
    """Print each column's average marginal effect over the rows, in the target's units.

    ```
    foldwise effects houses.foldwise houses.csv
    ```
    """
    from foldwise.model.interpreting.marginal_effects import marginal_effects
    from foldwise.model.model import load
    from foldwise.model.prediction import open_new_rows
    from foldwise.terminal import new_rows_screens, output

    fitted = load(model)
    with open_new_rows(data, reading) as raw:
        table, notices = marginal_effects(fitted, raw, weights, counts)
    if as_json:
        common.print_json({"effects": table.to_dicts()})
    else:
        output.show(new_rows_screens.marginal_effects_screen(fitted, table))
    common.print_notices(notices)
