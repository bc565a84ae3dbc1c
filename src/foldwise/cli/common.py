"""Options and small jobs that several subcommands share."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from foldwise.errors import InputError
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

_READING = "Reading"
Sheet = Annotated[str | None, option(_READING, "The Excel sheet.", "NAME")]
Encoding = Annotated[str | None, option(_READING, "Such as cp949; detected by default.", "NAME")]
Separator = Annotated[str | None, option(_READING, "Between fields; detected by default.", "CHAR")]
Decimal = Annotated[str | None, option(_READING, "The decimal mark: . or ,", "MARK")]
DateOrder = Annotated[
    str | None, option(_READING, "dmy, mdy or ymd, for dates like 01/02/2024.", "ORDER")
]
Na = Annotated[
    list[str] | None, option(_READING, "Another spelling of missing; may be repeated.", "TEXT")
]
HeaderRow = Annotated[int | None, option(_READING, "The line that holds the column names.", "N")]
MemoryLimit = Annotated[
    str | None, option("Resources", "Stream from disk to stay within this.", "SIZE")
]

READING_OPTIONS = ("sheet", "encoding", "separator", "decimal", "date_order", "na", "header_row")


def read_options(given: dict[str, Any]) -> Any:
    """From a subcommand's parameters."""
    from foldwise.sources.budget import memory_limit
    from foldwise.tables.reading import ReadOptions

    said = {name: given[name] for name in READING_OPTIONS if given.get(name) is not None}
    return ReadOptions(**said, memory_limit=memory_limit(given.get("memory_limit")))


def print_json(value: object) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False)
    sys.stdout.buffer.write(text.encode() + b"\n")


def print_notices(notices: Iterable[Note]) -> None:
    for notice in notices:
        print(f"Note: {printable(notice.message)}", file=sys.stderr)


def refuse_overwriting(out: Path, *inputs: str | Path | None) -> None:
    for given in filter(None, inputs):
        path = Path(given, "model.json") if Path(given).is_dir() else Path(given)
        if out.exists() and path.exists() and out.samefile(path):
            raise InputError(
                f"Writing {out} would replace a file that is being read. Choose another --out."
            )
