"""`foldwise compare`"""

from pathlib import Path
from typing import Annotated

import typer

from foldwise.cli import common
from foldwise.messages import say


@common.summary(
    say("Compare two fits on the rows that both held out: A's loss less B's, with an interval.")
)
def compare(
    a: Annotated[Path, typer.Argument(metavar="A", help=say("A folder that foldwise fit wrote."))],
    b: Annotated[
        Path, typer.Argument(metavar="B", help=say("Another, of the same table and splits."))
    ],
    as_json: common.AsJson = False,
) -> None:
    """
    ```
    foldwise fit houses.csv --formula "price ~ area" --out small
    foldwise fit houses.csv --target price --out full
    foldwise compare small full
    ```
    """
    from foldwise import comparison
    from foldwise.terminal.comparison_screen import comparison_screen
    from foldwise.terminal.output import show

    found = comparison.compare(a, b)
    if as_json:
        common.print_json(found.to_dict())
    else:
        show(comparison_screen(found))
