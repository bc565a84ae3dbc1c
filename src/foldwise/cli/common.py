"""Options and small jobs that several subcommands share."""

import codecs
import inspect
import json
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer

from foldwise.arguments import flag
from foldwise.declaration import OPTIONS, ReadFields, declared
from foldwise.formatting import printable
from foldwise.messages import language, say, worded
from foldwise.notes import Note

Command = Callable[..., None]


def option(metavar: str, text: str, panel: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar or None, rich_help_panel=panel)


_FILES = say("A CSV, Excel, Parquet, Arrow or JSON Lines file; a Parquet folder or glob; or -.")
Data = Annotated[str, typer.Argument(metavar="DATA", help=_FILES)]
_MODEL = say("A model.json, or the folder that holds it.")
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help=_MODEL)]
_JSON = say("Print the result as JSON, alone on standard output.")
AsJson = Annotated[bool, typer.Option("--json", help=_JSON)]
Weights = Annotated[str | None, option("COLUMN", say("How much each row matters."))]
Counts = Annotated[str | None, option("COLUMN", say("How many times each row occurred."))]
REASONS = say("Add this many of the effects that move each row furthest from the average one.")
POINTS = say(
    "Whole points from a banded model: 600 at odds of 50 to 1, and 20 more to double them."
)
TOWARD = say("Only the reasons that move it this way: higher, lower or a class.")
SHARES = say("Add each column's share of the prediction.")


def summary(*paragraphs: str) -> Callable[[Command], Command]:
    """Put messages before a command's docstring, which holds its examples, to make its help."""

    def describe(command: Command) -> Command:
        command.__doc__ = "\n\n".join([*paragraphs, inspect.getdoc(command) or ""])
        return command

    return describe


def takes_options(command: Command) -> Command:
    """Show Typer the flags of reading in place of `**reading`, or all in place of `**options`."""
    signature = inspect.signature(command)
    *shown, rest = signature.parameters.values()
    for name, entry in (declared(ReadFields) if rest.name == "reading" else OPTIONS).items():
        kind = (str if inspect.isfunction(entry.kind.parse) else entry.kind.parse) | None
        hint: Any = Annotated[kind, option(entry.metavar, entry.help, entry.panel, flag(name))]
        shown.append(inspect.Parameter(name, rest.KEYWORD_ONLY, default=None, annotation=hint))
    vars(command)["__signature__"] = signature.replace(parameters=shown)
    command.__annotations__ = {entry.name: entry.annotation for entry in shown}
    return command


def print_json(value: object) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False)
    sys.stdout.buffer.write(text.encode() + b"\n")


def tell(message: str, stream: TextIO | None = None) -> None:
    print(printable(worded(message)), file=stream)


def print_notices(notices: Iterable[Note]) -> None:
    for notice in notices:
        tell(say("Note: {note}", note=notice.message), sys.stderr)


def for_excel(table: bytes) -> bytes:
    """A CSV file for a Korean reader, whose Excel takes one with no byte order mark for CP949."""
    return table if language() == "en" or table.isascii() else codecs.BOM_UTF8 + table


def model_file(model: Path) -> Path:
    return model / "model.json" if model.is_dir() else model
