"""`foldwise lab`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from foldwise.cli import common
from foldwise.cli.common import option
from foldwise.messages import say
from foldwise.system.overwriting import PAGE, FilesRead, refuse_foreign

_DATA = say("Your own table; built-in examples by default.")
_PAGE = Path("lab.html")


@common.summary(say("Write an interactive page that shows how a regression learns."))
@common.takes_options
def lab(
    data: Annotated[str | None, typer.Argument(metavar="[DATA]", help=_DATA)] = None,
    target: Annotated[
        str | None, option("COLUMN", say("A number, or two classes, to predict."))
    ] = None,
    features: Annotated[
        str | None, option("A,B", say("Numeric columns to predict it from."))
    ] = None,
    out: Annotated[Path, option("FILE", say("The page to write."))] = _PAGE,
    **reading: Any,
) -> None:
    """
    ```
    foldwise lab
    foldwise lab houses.csv --target price --features area
    ```
    """
    from foldwise.lab import lab_html
    from foldwise.reading import ReadOptions
    from foldwise.system.files import write_text

    FilesRead.of(data).protect(out)
    if out == _PAGE:  # the user may not have chosen this name
        refuse_foreign(out, PAGE)
    write_text(out, lab_html(data, target, features, ReadOptions.given(**reading)))
    common.tell(say("Wrote {file}. Open it in a browser.", file=out))
