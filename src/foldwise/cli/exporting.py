"""The subcommand that writes a saved model in another format."""

import sys
import warnings
from pathlib import Path
from typing import Annotated, Literal, cast

import typer

from foldwise.arguments import flag
from foldwise.cli import common
from foldwise.cli.common import option
from foldwise.errors import InputError
from foldwise.formatting import printable
from foldwise.messages import say
from foldwise.notes import Note
from foldwise.system.files import write_file
from foldwise.system.overwriting import FilesRead

Format = Literal["sql", "onnx", "csv", "markdown", "latex", "table", "xlsx"]
_FORMATS = say(
    "sql or onnx to predict elsewhere; csv, markdown or latex for the coefficients; table or xlsx "
    "for a banded model."
)
_OF_COEFFICIENTS = ("csv", "markdown", "latex")
_STYLES = say("full (the default), or journal: estimate, interval and p, with levels in groups.")
_MODELS = say(
    "A model.json, or the folder that holds it. Several go side by side in a journal table."
)
_NAMES = say("Headings for the models, in place of (1), (2) and so on.")
_ERRORS = say("Coefficients over their standard errors, in place of ratios and intervals.")
_TABLE = say("The table that holds the rows; data by default.")
_DIALECTS = say("sqlite (the default), duckdb, postgres, mysql, bigquery, snowflake or spark.")


@common.summary(
    say("Write a model as a SQL query, an ONNX graph or a workbook, or write its table.")
)
def export(
    models: Annotated[list[Path], typer.Argument(metavar="MODEL", help=_MODELS)],
    format: Annotated[Format, typer.Option(metavar="NAME", case_sensitive=False, help=_FORMATS)],
    out: Annotated[
        Path | None, option("FILE", say("By default, text goes to standard output."))
    ] = None,
    style: Annotated[Literal["full", "journal"] | None, option("NAME", _STYLES)] = None,
    names: Annotated[str | None, option("A,B", _NAMES, say("Journal table"))] = None,
    std_errors: Annotated[bool, option("", _ERRORS, say("Journal table"), "--std-errors")] = False,
    dialect: Annotated[str | None, option("NAME", _DIALECTS, "SQL")] = None,
    table: Annotated[str | None, option("NAME", _TABLE, "SQL")] = None,
    keep: Annotated[
        str | None, option("A,B", say("Columns to carry into the output."), "SQL")
    ] = None,
    contributions: Annotated[bool, option("", common.SHARES, "SQL", "--contributions")] = False,
    reasons: Annotated[int | None, option("N", common.REASONS, "SQL")] = None,
    toward: Annotated[str | None, option("WAY", common.TOWARD, "SQL")] = None,
    points: Annotated[str | None, option("600:50:20", common.POINTS)] = None,
) -> None:
    """
    ```
    foldwise export houses.foldwise --format sql --dialect postgres --table homes --keep id
    foldwise export houses.foldwise --format onnx --out houses.onnx
    foldwise export loans.foldwise --format xlsx --points 600:50:20 --out card.xlsx
    foldwise export houses.foldwise --format latex --style journal
    foldwise export pooled within --format latex --std-errors --names Pooled,Within
    ```
    """
    given = {
        "dialect": dialect,
        "table": table,
        "keep": keep,
        "contributions": contributions or None,
        "reasons": reasons,
        "toward": toward,
    }
    for_sql = {name: value for name, value in given.items() if value is not None}
    if for_sql and format != "sql":
        raise InputError.saying(
            "{option} applies only to --format sql. Leave it out.",
            option=flag(next(iter(for_sql))),
        )
    if points is not None and format not in ("sql", "table", "xlsx"):
        raise InputError.saying("--points applies only to sql, table and xlsx. Leave it out.")
    for name, value in {"--style": style, "--names": names, "--std-errors": std_errors}.items():
        if value and format not in _OF_COEFFICIENTS:
            raise InputError.saying(
                "{option} applies only to csv, markdown and latex. Leave it out.", option=name
            )
    if models[1:] and format in ("sql", "onnx"):
        raise InputError.saying("SQL and ONNX hold one model. Export each by itself.")
    if models[1:] and format in ("table", "xlsx"):
        raise InputError.saying("Lookup tables hold one model. Export each by itself.")
    headings = [name.strip() for name in names.split(",")] if names else []
    if names is not None and not len(models) == len(headings) == len(set(headings) - {""}):
        raise InputError.saying(
            "--names needs a different name for each model, {count} in all.", count=len(models)
        )
    if out is not None:
        FilesRead.of(files=map(common.model_file, models)).protect(out)
    elif format == "onnx":
        raise InputError.saying("ONNX is not text. Name a file with --out, as in --out model.onnx.")
    elif format == "xlsx":
        raise InputError.saying("A workbook is not text. Name a file, as in --out model.xlsx.")

    import foldwise.export
    from foldwise.model.model import load
    from foldwise.system.safe_csv import csv_bytes

    loaded = list(map(load, models))
    if format == "xlsx" and out is not None:
        return foldwise.export.to_xlsx(loaded[0], out, points)
    if format == "table":
        return _write(csv_bytes(foldwise.export.to_table(loaded[0], points)), out, is_csv=True)
    for_sql |= {} if points is None else {"points": points}
    shown = dict(zip(headings, loaded, strict=False)) or (loaded if loaded[1:] else loaded[0])
    how = for_sql if format in ("sql", "onnx") else {"style": style, "std_errors": std_errors}
    with warnings.catch_warnings(record=True, action="ignore") as caught:
        warnings.simplefilter("always", foldwise.export.LeftOutWarning)
        written = getattr(foldwise.export, f"to_{format}")(shown, **how)
    common.print_notices(
        Note("left_out", cast(Warning, own.message).args[0]) for own in caught or ()
    )
    _write(
        written.SerializeToString() if format == "onnx" else written.encode(),
        out,
        is_csv=format == "csv",
    )


def _write(content: bytes, out: Path | None, *, is_csv: bool) -> None:
    if out is not None:
        content = common.for_excel(content) if is_csv else content
        write_file(out, lambda scratch: scratch.write_bytes(content))
    elif sys.stdout.isatty():
        print(printable(content.decode()), end="")
    else:
        sys.stdout.buffer.write(content)
