"""A model as SQL or ONNX, and its coefficients as a table. docs/export.md is the manual."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from foldwise import arguments
from foldwise.errors import import_extra
from foldwise.export.coefficient_text import LeftOutWarning, to_csv, to_latex, to_markdown
from foldwise.keywords import for_python
from foldwise.model.schema import ModelData

if TYPE_CHECKING:
    import onnx

__all__ = ["LeftOutWarning", "to_csv", "to_latex", "to_markdown", "to_onnx", "to_sql"]


@for_python
def to_sql(
    model: ModelData,
    dialect: str = "sqlite",
    table: str = "data",
    keep: Sequence[str] = (),
    *,
    contributions: bool = False,
) -> str:
    """One SELECT that predicts each row of `table`, with the columns in `keep` in front."""
    import_extra("sqlglot", "sql")
    from foldwise.export.sql_query import write_query

    return write_query(model, dialect, table, arguments.names("keep", keep), contributions)


@for_python
def to_onnx(model: ModelData) -> "onnx.ModelProto":
    """A float64 graph with an input for each column and the outputs of `predict_table`."""
    import_extra("onnx", "onnx")
    from foldwise.export.onnx_graph import build_graph

    return build_graph(model)
