"""A model as SQL, ONNX or a workbook, and its tables. docs/export.md is the manual."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import polars as pl

from foldwise import arguments
from foldwise.columns.inputs import TextInput
from foldwise.errors import InputError, import_extra
from foldwise.export.coefficient_text import LeftOutWarning, to_csv, to_latex, to_markdown
from foldwise.keywords import for_python
from foldwise.model.schema import ModelData
from foldwise.system.files import PathLike, write_file

if TYPE_CHECKING:
    import onnx

__all__ = [
    "LeftOutWarning",
    "to_csv",
    "to_latex",
    "to_markdown",
    "to_onnx",
    "to_sql",
    "to_table",
    "to_xlsx",
]


def _refuse_texts(model: ModelData, form: str) -> None:
    for entry in model.inputs:
        if isinstance(entry, TextInput):
            raise InputError.saying(
                "The model reads '{column}' as words, and {form} cannot split text as foldwise "
                "does. Use `foldwise predict`, or fit again with --drop for that column.",
                column=entry.column,
                form=form,
            )


@for_python
def to_sql(
    model: ModelData,
    dialect: str = "sqlite",
    table: str = "data",
    keep: Sequence[str] = (),
    *,
    contributions: bool = False,
    reasons: int | None = None,
    toward: str | None = None,
    points: str | None = None,
) -> str:
    """One SELECT that predicts each row of `table`, with the columns in `keep` in front."""
    _refuse_texts(model, "SQL")
    import_extra("sqlglot", "sql")
    from foldwise.export.sql_query import write_query

    keep = arguments.names("keep", keep)
    return write_query(model, dialect, table, keep, contributions, reasons, toward, points)


@for_python
def to_onnx(model: ModelData) -> "onnx.ModelProto":
    """A float64 graph with an input for each column and the outputs of `predict_table`."""
    _refuse_texts(model, "ONNX")
    import_extra("onnx", "onnx")
    from foldwise.export.onnx_graph import build_graph

    return build_graph(model)


@for_python
def to_table(
    model: ModelData, points: str | None = None, *, language: str | None = None
) -> pl.DataFrame:
    """A banded model's base and every band. `points`, such as "600:50:20", adds whole points."""
    from foldwise.model.band_table import band_table

    return band_table(model, points)


@for_python
def to_xlsx(
    model: ModelData, path: PathLike, points: str | None = None, *, language: str | None = None
) -> None:
    """Write a banded model's tables, with a sheet that predicts from them by live formulas."""
    from foldwise.export.workbook import workbook

    content = workbook(model, points)
    write_file(path, lambda scratch: scratch.write_bytes(content))
