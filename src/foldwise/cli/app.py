"""The command's entry point: its subcommands, and how failures become exit statuses."""

import errno
import sys
from typing import Annotated

import typer

import foldwise
from foldwise.cli import (
    common,
    comparing,
    exporting,
    fitting,
    lab,
    process,
    reading_effects,
    saved,
)
from foldwise.cli.language_option import asked_language, takes_language
from foldwise.errors import FoldwiseError, reason_of
from foldwise.language import speaking
from foldwise.messages import language, say

_STREAM_FAILURES = {errno.EPIPE, errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EBADF}

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    fitting.fit,
    comparing.compare,
    saved.predict,
    saved.score,
    saved.drift,
    saved.show,
    reading_effects.effect,
    reading_effects.plot,
    reading_effects.effects,
    reading_effects.means,
    reading_effects.test,
    exporting.export,
):
    app.command(no_args_is_help=True)(takes_language(command))
app.command()(takes_language(lab.lab))


def _version(wanted: bool) -> None:
    if wanted:
        print(f"foldwise {foldwise.__version__}")
        raise typer.Exit


_VERSION = typer.Option(
    "--version", callback=_version, is_eager=True, help=say("Print the version.")
)


@app.callback()
@takes_language
@common.summary(
    say("From a table to a validated regression of numbers, classes, counts, amounts or shares.")
)
def _root(version: Annotated[bool, _VERSION] = False) -> None:
    """
    ```
    foldwise fit houses.csv --target price
    foldwise predict houses.foldwise new_houses.csv
    ```
    """


def main() -> None:
    process.collect_garbage_rarely()
    bytes(30_000_000)  # once glibc has seen this freed, it reuses the pages of smaller arrays
    process.prepare_streams()
    process.end_tidily_on_signals()
    try:
        with speaking(asked_language(sys.argv[1:])):
            _run()
    except FoldwiseError as error:  # there is no such language
        process.fail(error.message, error.exit_status)


def _run() -> None:
    try:
        try:
            if language() != "en":
                from foldwise.cli.typer_texts import run_translated

                sys.exit(run_translated(app))
            app(windows_expand_args=False)  # a glob is one table, not several arguments
        finally:
            sys.stdout.flush()
    except FoldwiseError as error:
        process.fail(error.message, error.exit_status)
    except MemoryError:
        process.fail(say("Out of memory. Set --memory-limit, or use fewer columns."), 2)
    except OSError as error:
        # Files explain their own failures, so one without a name is a standard stream's.
        if error.filename is not None or error.errno not in _STREAM_FAILURES:
            raise
        process.discard(sys.stdout)
        if error.errno == errno.EPIPE:  # the reader has seen enough, as `head` does
            sys.exit(1)
        process.fail(say("Cannot write to standard output: {reason}.", reason=reason_of(error)), 2)
