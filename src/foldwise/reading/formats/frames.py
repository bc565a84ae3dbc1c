"""Tables that are already in memory: data frames, dicts of columns and lists of rows."""

import datetime
import decimal
import hashlib
import numbers
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from foldwise.errors import InputError
from foldwise.messages import say
from foldwise.reading.cells.categories import as_text, category_kind, enum_of
from foldwise.reading.cells.clocks import with_offset
from foldwise.reading.cells.numbers import unmistakable
from foldwise.reading.contents import Contents
from foldwise.reading.formats.arrow_types import (
    dictionary_of,
    is_beyond_polars,
    pandas_categoricals,
    plain,
    within_polars,
)
from foldwise.reading.grids.column_names import check_width, name_columns
from foldwise.reading.read_options import ReadOptions
from foldwise.reading.storage.float_blocks import FloatBatch, FloatBlocks
from foldwise.reading.storage.keepers import MemoryBatch
from foldwise.reading.storage.pieces import Piece, Span, cuts, frame_of, pieces_of, row_bytes
from foldwise.reading.table import Kind

_HASHED_CELLS = 2_000_000
_NUMBERS = (numbers.Real, decimal.Decimal)


class _Column(NamedTuple):
    name: str
    cells: pl.Series
    category_kind: Kind | None = None


def to_polars(frame: Any) -> pl.DataFrame:
    """Any table in memory as a Polars frame, with the names that `open_table` would give."""
    columns = _columns(frame)
    positions, _ = name_columns(enumerate(column.name for column in columns))
    return pl.DataFrame({name: columns[position].cells for name, position in positions.items()})


_IN_MEMORY = say("table in memory")


def read_frame(data: Any, options: ReadOptions, description: str = _IN_MEMORY) -> Contents:
    floats = FloatBlocks.of_pandas(data) if _is_pandas(data) else FloatBlocks([], [], {})
    if floats.addresses:
        names = list(map(_pandas_name, data.columns.tolist()))
        rest = [at for at in range(len(names)) if str(at) not in floats.addresses]
        columns = dict(zip(rest, _columns(data.iloc[:, rest]) if rest else [], strict=True))
    else:
        columns = dict(enumerate(_columns(data)))
        names = [column.name for column in columns.values()]
    if not names:
        raise InputError.saying("The table is empty: it has no columns.")
    positions, notes = name_columns(enumerate(names))
    frame = pl.DataFrame({str(position): column.cells for position, column in columns.items()})
    fields = {name: str(position) for name, position in positions.items()}
    height = frame.height if columns else len(data)
    bytes_a_row = (row_bytes(frame) if columns else 0) + 8 * len(floats.addresses)

    def span(offset: int, rows: int) -> Span:
        """A batch for each piece, so that one which is sent to a worker takes only its own rows."""
        batch = MemoryBatch(frame.slice(offset, rows))
        if floats.addresses:
            return Span(FloatBatch(floats.slice(offset, rows), batch), 0, rows)
        return Span(batch, 0, rows)

    dtypes = floats.dtypes() | dict(zip(frame.columns, frame.dtypes, strict=True))
    schema = {name: dtypes[field] for name, field in fields.items()}
    kinds = {
        name: kind
        for name, at in positions.items()
        if at in columns and (kind := columns[at].category_kind)
    }
    pieces = pieces_of([span(*cut) for cut in cuts(height, bytes_a_row, options)], fields, None)
    return Contents(description, schema, pieces, notes, category_kinds=kinds)


def hash_pieces(pieces: Sequence[Piece], schema: Mapping[str, pl.DataType]) -> str:
    """Of every cell up to two million; beyond that, of the shape and evenly spaced rows."""
    simple = [
        name for name, d in schema.items() if not (d.is_nested() or d in (pl.Object, pl.Binary))
    ]
    rows = sum(piece.rows for piece in pieces)
    digest = hashlib.sha256(repr((list(schema), rows)).encode())
    step = max(1, -(-rows * len(simple) // _HASHED_CELLS))
    stride = max(1, len(pieces) // 8) if step > 1 else 1
    coded = (pl.Categorical, pl.Enum)  # their codes depend on the order of reading
    for piece in pieces[::stride] if simple else []:
        sample = piece.read(simple).gather_every(step, -piece.start % step)
        sample.columns = list(map(str, range(sample.width)))  # Polars takes "^a$" for a pattern
        cells = [c.cast(pl.String) if c.dtype in coded else c.to_physical() for c in sample]
        digest.update(frame_of(cells, sample.height).write_csv(include_header=False).encode())
    return digest.hexdigest()


def columns_of_rows(rows: Sequence[Mapping[Any, Any]]) -> list[tuple[str, pl.Series]]:
    keys = dict.fromkeys(key for row in rows for key in row)
    check_width(len(keys))
    return [(str(key), _series_of_values([row.get(key) for row in rows])) for key in keys]


def _is_pandas(data: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame)


def _columns(data: Any) -> list[_Column]:
    if _is_pandas(data):
        # Column by column, which needs neither pyarrow nor unique names.
        check_width(data.shape[1])
        return [_column(_pandas_name(name), cells) for name, cells in data.items()]
    if isinstance(data, Mapping):
        check_width(len(data))
        columns = [_column(str(name), cells) for name, cells in data.items()]
        for name, cells, _ in columns:
            if len(cells) != len(columns[0][1]):
                raise InputError.saying(
                    "Column '{name}' has {count:,} values but '{first}' has {expected:,}. "
                    "Give every column one value for each row.",
                    name=name,
                    count=len(cells),
                    first=columns[0][0],
                    expected=len(columns[0][1]),
                )
        return columns
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        return [_Column(*column) for column in columns_of_rows(data)]
    if hasattr(data, "read_next_batch"):  # Arrow's RecordBatchReader, which can be read only once
        data = data.read_all()
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "column_names"):
        check_width(len(data.column_names))
        declared = pandas_categoricals((data.schema.metadata or {}).get(b"pandas"))
        named = zip(data.column_names, data.columns, strict=True)
        return [_column(name, cells, declared=name in declared) for name, cells in named]
    if not isinstance(data, pl.DataFrame):
        import narwhals

        frame = narwhals.from_native(data, eager_only=True, pass_through=True)
        if not isinstance(frame, narwhals.DataFrame):
            raise InputError.saying(
                "Cannot read a table from a {name}. Pass a path, a pandas, Polars or Arrow "
                "table, a dict of columns or a list of rows as dicts.",
                name=type(data).__name__,
            )
        data = frame.to_polars()
    return [_column(cells.name, cells) for cells in data]


def _column(name: str, cells: Any, *, declared: bool = False) -> _Column:
    """`declared` says that an Arrow dictionary lists categories, and is no mere compression."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(getattr(cells, "dtype", None), pandas.CategoricalDtype):
        categorical = pandas.Categorical(cells)
        levels = _series(categorical.categories)
        if levels.dtype.is_nested() or levels.dtype in (pl.Binary, pl.Duration):
            levels = pl.Series([str(level) for level in categorical.categories])
        codes = pl.Series(categorical.codes).cast(pl.Int64).replace(-1, None)
        labels = as_text(levels).cast(enum_of(levels)).gather(codes)
        return _Column(name, labels, category_kind(levels.dtype, ordered=categorical.ordered))
    values = _series(cells)
    ordered = getattr(getattr(cells, "type", None), "ordered", False)
    if not (declared or ordered) or values.dtype.is_nested() or values.dtype == pl.Binary:
        return _Column(name, values)
    from arro3.core import ChunkedArray

    chunks = ChunkedArray.from_arrow(cells)
    dtype = enum_of(*map(dictionary_of, chunks.chunks), plain(pl.Series(cells).unique().sort()))
    return _Column(name, as_text(values).cast(dtype), category_kind(values.dtype, ordered=ordered))


def _pandas_name(name: object) -> str:
    return " ".join(map(str, name)) if isinstance(name, tuple) else str(name)


def _series(cells: Any) -> pl.Series:
    pandas = sys.modules.get("pandas")
    if isinstance(cells, pl.Series):
        return _series_of_values(cells.to_list()) if cells.dtype == pl.Object else plain(cells)
    if pandas and isinstance(cells, pandas.Series | pandas.Index | pandas.Categorical):
        return _series_of_pandas(pandas.Series(cells))
    if isinstance(cells, np.ndarray) and cells.ndim == 1 and cells.dtype.kind in "biufMm":
        if cells.dtype.kind in "Mm":
            return pl.Series(cells.astype(f"{cells.dtype.kind}8[us]"))
        native = np.float64 if cells.itemsize > 8 else cells.dtype.newbyteorder("=")
        return pl.Series(cells.astype(native, copy=False))
    if hasattr(cells, "__arrow_c_stream__") or hasattr(cells, "__arrow_c_array__"):
        return _series_of_arrow(cells)
    single = isinstance(cells, str | bytes) or not isinstance(cells, Iterable)
    return _series_of_values([cells] if single else list(cells))


def _series_of_arrow(cells: Any) -> pl.Series:
    if "decimal256" in str(getattr(cells, "type", "")).lower():  # wider than Polars holds
        return _series_of_values(cells.to_pylist())
    if re.search(r"interval|timestamp", str(getattr(cells, "type", "")), re.IGNORECASE):
        from arro3.core import ChunkedArray

        chunks = ChunkedArray.from_arrow(cells)
        if is_beyond_polars(chunks.type):
            return within_polars(chunks)
    return plain(pl.Series(cells))


def _series_of_pandas(cells: Any) -> pl.Series:
    if cells.dtype.name.startswith("period"):
        cells = cells.dt.to_timestamp()
    if getattr(cells.dtype, "tz", None) is not None:
        return _zoned_times(cells)
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind != "O":
        return _series(cells.to_numpy())
    if getattr(cells.dtype, "storage", None) == "pyarrow":
        return _series_of_arrow(cells.array.__arrow_array__())
    return _series_of_values(cells.astype(object).where(cells.notna(), None).tolist())


def _zoned_times(cells: Any) -> pl.Series:
    """Of pandas, whose zones may come from any library."""
    utc = _series(cells.dt.tz_convert(None).to_numpy())
    # A fixed offset prints as UTC+09:00, and a zone of dateutil as its file.
    zone = re.sub(r"^UTC(?=[+-])|^.*zoneinfo/|'\)$", "", str(cells.dt.tz))
    if re.fullmatch(r"[+-]\d\d:00", zone):
        zone = f"Etc/GMT{-int(zone[:3]):+}"
    with suppress(pl.exceptions.PolarsError):
        return utc.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    local = _series(cells.dt.tz_localize(None).to_numpy())
    return with_offset(local, (local - utc).dt.total_minutes())


def _series_of_values(values: list[Any]) -> pl.Series:
    """Python values of one sort keep it; a mixture becomes text, to be read like a file's."""
    types = set(map(type, values)) - {type(None)}
    if types - {str, int, bool}:
        values = [None if _is_absent(value) else value for value in values]
        types = set(map(type, values)) - {type(None)}

    def all_are(*sorts: type) -> bool:
        return all(issubclass(sort, sorts) for sort in types)

    def each(change: Any, dtype: Any) -> pl.Series:
        return pl.Series([None if v is None else change(v) for v in values], dtype=dtype)

    if not types:
        return pl.Series(values, dtype=pl.Null)
    if all_are(bool, np.bool_):
        return each(bool, pl.Boolean)
    if all_are(numbers.Integral):
        fits = all(value is None or -(2**63) <= value < 2**63 for value in values)
        return each(int, pl.Int64) if fits else each(str, pl.String)
    if all_are(*_NUMBERS):
        return each(lambda value: float(str(value) if type(value) is int else value), pl.Float64)
    if all_are(datetime.timedelta):
        return each(lambda value: value / datetime.timedelta(days=1), pl.Float64)
    if all_are(bytes):
        return plain(each(bytes, pl.Binary))
    if any(issubclass(sort, list | tuple | set | dict | bytes | np.ndarray) for sort in types):
        return each(lambda value: [], pl.List(pl.Null))
    text = each(lambda value: str(value).encode(errors="replace").decode(), pl.String)
    if any(issubclass(sort, float) for sort in types):
        floats = pl.Series([v if isinstance(v, float) else None for v in values], dtype=pl.Float64)
        return unmistakable(floats).fill_null(text)
    return text


def _is_absent(value: object) -> bool:
    if isinstance(value, float | np.floating | np.datetime64 | decimal.Decimal):
        return bool(value != value)
    return type(value).__name__ in ("NAType", "NaTType")
