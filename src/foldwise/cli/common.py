"""Options and small jobs that several subcommands share."""

import inspect
import json
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from foldwise.formatting import printable
from foldwise.notes import Note


def option(panel: str, help_text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(
        *names, help=help_text, metavar=metavar, rich_help_panel=panel, show_default=False
    )


Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A CSV, Excel, Parquet, Arrow or JSON Lines file; a Parquet folder or glob; or -.",
    ),
]
ModelFile = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A model.json, or the folder that holds it.")
]
AsJson = Annotated[
    bool, typer.Option("--json", help="Print the result as JSON, alone on standard output.")
]


def _reading(help_text: str, metavar: str, kind: Any = str) -> Any:
    return Annotated[kind | None, option("Reading", help_text, metavar)]


_READING = {
    "sheet": _reading("The Excel sheet.", "NAME"),
    "encoding": _reading("Such as cp949; detected by default.", "NAME"),
    "separator": _reading("Between fields; detected by default.", "CHAR"),
    "decimal": _reading("The decimal mark: . or ,", "MARK"),
    "date_order": _reading("dmy, mdy or ymd, for dates like 01/02/2024.", "ORDER"),
    "na": _reading("Another spelling of missing; may be repeated.", "TEXT", list[str]),
    "header_row": _reading("The line that holds the column names.", "N", int),
    "keep_case": Annotated[
        bool | None,
        option("Reading", "Labels that differ in case are different levels.", None, "--keep-case"),
    ],
    "memory_limit": Annotated[
        str | None, option("Resources", "Stream from disk to stay within this.", "SIZE")
    ],
}
Command = TypeVar("Command", bound=Callable[..., None])


def reads_a_table(command: Command) -> Command:
    """Show Typer the options of reading in place of the command's `**reading`."""
    signature = inspect.signature(command)
    *own, _ = signature.parameters.values()
    more = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _READING.items()
    ]
    vars(command)["__signature__"] = signature.replace(parameters=[*own, *more])
    command.__annotations__ |= _READING
    return command


def print_json(value: object) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False)
    sys.stdout.buffer.write(text.encode() + b"\n")


def print_notices(notices: Iterable[Note]) -> None:
    for notice in notices:
        print(f"Note: {printable(notice.message)}", file=sys.stderr)


def model_file(model: Path) -> Path:
    return model / "model.json" if model.is_dir() else model
