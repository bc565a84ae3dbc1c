"""`foldwise lab`"""

from pathlib import Path
from typing import Annotated

import typer

from foldwise.cli import common
from foldwise.formatting import printable


def lab(
    data: Annotated[
        str | None,
        typer.Argument(metavar="[DATA]", help="Your own table; built-in examples by default."),
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A number, or two classes, to predict.")
    ] = None,
    features: Annotated[
        str | None, typer.Option(metavar="A,B", help="Numeric columns to predict it from.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The page to write.")] = Path(
        "lab.html"
    ),
    sheet: common.Sheet = None,
    encoding: common.Encoding = None,
    separator: common.Separator = None,
    decimal: common.Decimal = None,
    date_order: common.DateOrder = None,
    na: common.Na = None,
    header_row: common.HeaderRow = None,
    memory_limit: common.MemoryLimit = None,
) -> None:
    """Write an interactive page that shows how a regression learns.

    ```
    foldwise lab
    foldwise lab houses.csv --target price --features area
    ```
    """
    reading = common.read_options(locals())

    from foldwise.files import write_text
    from foldwise.lab import lab_html

    if data is not None and not Path(data).is_dir():
        common.refuse_overwriting(out, data)
    write_text(out, lab_html(data, target, features, reading))
    print(f"Wrote {printable(str(out))}. Open it in a browser.")
