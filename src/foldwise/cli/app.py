"""The command's entry point: its subcommands, and how failures become exit statuses."""

import io
import signal
import sys
from typing import Annotated

import typer

import foldwise
from foldwise.cli import exporting, fitting, lab, saved
from foldwise.errors import FoldwiseError
from foldwise.formatting import printable

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (fitting.fit, saved.predict, saved.score, saved.show, exporting.export):
    app.command(no_args_is_help=True)(command)
app.command()(lab.lab)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"foldwise {foldwise.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """From a table to a validated linear or logistic regression.

    ```
    foldwise fit houses.csv --target price
    foldwise predict houses.foldwise new_houses.csv
    ```
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    # Ending by an exception lets temporary files be removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app()
    except FoldwiseError as error:
        print(f"foldwise: {printable(str(error))}", file=sys.stderr)
        sys.exit(error.exit_status)
    except MemoryError:
        print("foldwise: Out of memory. Set --memory-limit, or use fewer columns.", file=sys.stderr)
        sys.exit(2)
