"""Parquet and Arrow files, which stay on disk and are read a slice at a time."""

from base64 import b64decode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

import polars as pl

from foldwise.errors import InputError
from foldwise.messages import Message, say
from foldwise.notes import Note, listed
from foldwise.reading.cells.categories import as_text, category_kind, enum_of, merge_enums
from foldwise.reading.contents import Contents
from foldwise.reading.formats.arrow_types import (
    SAMPLED_VALUES,
    Decoder,
    decoder_of,
    dictionary_of,
    is_beyond_polars,
    pandas_categoricals,
    within_polars,
)
from foldwise.reading.formats.frames import read_frame
from foldwise.reading.grids.column_names import index_note, name_columns
from foldwise.reading.read_options import ReadOptions
from foldwise.reading.storage.pieces import cuts, frame_of, place_of, row_bytes
from foldwise.reading.storage.unpacking import Stamp
from foldwise.reading.table import Kind
from foldwise.system.files import Scratch

Format = Literal["Parquet", "Arrow"]
_ROWS_IN_GROUP = 2**20  # as pandas and pyarrow write them; Polars does not tell
_INDEX = ("__index_level_", "__null_dask_index__")  # how pandas and Dask name a stored index
_MOST_SCHEMA_BYTES = 64_000_000


@dataclass(frozen=True)
class ColumnarFile:
    """One file, with what its footer and its folders say. It can be sent to a worker."""

    stamp: Stamp
    name: str
    format: Format
    rows: int
    positions: Mapping[str, int]
    # The columns that its folders name, as in year=2024/part-0.parquet.
    constants: Mapping[str, str | None]
    schema: Mapping[str, pl.DataType]
    columns_at_once: int
    # The types to ask Polars for, where its own choice would lose values.
    requested: Mapping[str, pl.DataType] | None
    decoders: Mapping[str, Decoder]
    category_kinds: Mapping[str, Kind] = field(default_factory=dict)

    def scan(self) -> pl.LazyFrame:
        return _scan(self.stamp.path, self.format, self.requested)

    def decode(self, name: str, cells: pl.Series) -> pl.Series:
        cells = self.decoders[name](cells) if name in self.decoders else cells
        dtype = self.schema[name]
        return as_text(cells).cast(dtype) if dtype == pl.Enum and cells.dtype != dtype else cells

    def read(self, columns: Sequence[str], offset: int, rows: int) -> list[pl.Series]:
        self.stamp.check()
        stored = [name for name in columns if name in self.positions]
        found: dict[str, pl.Series] = {}
        for first in range(0, len(stored), self.columns_at_once):
            some = stored[first : first + self.columns_at_once]
            with _explained(self.name, self.format):
                scan = self.scan().slice(offset, rows)
                frame = scan.select(pl.nth([self.positions[name] for name in some])).collect()
            found.update(zip(some, map(self.decode, some, frame), strict=True))
        for name in set(columns) - set(stored):
            found[name] = pl.repeat(self.constants[name], rows, dtype=pl.String, eager=True)
        return [found[name].alias(name) for name in columns]

    def is_empty(self, column: str) -> bool:
        if self.schema[column] == pl.Null or not self.rows:
            return True
        if column not in self.positions:
            return self.constants[column] is None
        cells = pl.nth(self.positions[column])
        as_floats = self.schema[column].is_float() and column not in self.decoders
        count = (cells.fill_nan(None) if as_floats else cells).count()
        with _explained(self.name, self.format):
            return not self.scan().select(count).collect().item()


@dataclass(frozen=True)
class FilePiece:
    """A slice of one file, given the types of the whole table."""

    start: int
    rows: int
    file: ColumnarFile
    offset: int
    # The table's type, for the columns in which this file has another.
    casts: Mapping[str, pl.DataType]
    batches = ()

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        found = self.file.read(columns, self.offset, self.rows)
        return frame_of([self._cast(cells) for cells in found], self.rows)

    def locate(self, row: int) -> str:
        place = place_of("row", self.offset + row + 1)
        return (
            say("{place} of {file}", place=place, file=self.file.name) if self.file.name else place
        )

    def _cast(self, cells: pl.Series) -> pl.Series:
        dtype = self.casts.get(cells.name)
        if dtype is None:
            return cells
        if _type_group(dtype) != _type_group(cells.dtype):
            return pl.Series(cells.name, dtype=dtype).extend_constant(None, len(cells))
        return (cells.cast(pl.String) if cells.dtype == pl.Enum else cells).cast(dtype)


def read_columnar(
    paths: Mapping[Path, str],
    file_format: Format,
    options: ReadOptions,
    scratch: Scratch,
    root: Path | None = None,
) -> Contents:
    """Read files, given with their names for messages, as one table."""
    opened = [
        _open(path, name, file_format, options, scratch, root) for path, name in paths.items()
    ]
    files, notes = [file for file, _ in opened], opened[0][1]
    first = files[0]
    for file in files[1:]:
        if differing := sorted(first.schema.keys() ^ file.schema.keys()):
            raise InputError.saying(
                "{file} does not have the same columns as {first}: only one of them has "
                "{differing}. Give every file the same columns.",
                file=file.name,
                first=first.name,
                differing=listed(differing),
            )
    common = {column: _common_type(column, files) for column in first.schema}
    schema = {column: dtype for column, (dtype, _) in common.items()}
    faults = {column: fault for column, (_, fault) in common.items() if fault}

    largest = max(files, key=lambda file: file.rows)
    texts = [name for name, dtype in schema.items() if dtype == pl.String]
    sampled = min(largest.rows, 1000)
    bytes_a_row = row_bytes(frame_of(largest.read(texts, 0, sampled), sampled)) if texts else 0
    bytes_a_row += sum(8 if d.is_numeric() else 16 for d in schema.values() if d != pl.String)
    pieces, start = [], 0
    for file in files:
        casts = {name: dtype for name, dtype in schema.items() if file.schema[name] != dtype}
        for offset, rows in cuts(file.rows, bytes_a_row, options):
            pieces.append(FilePiece(start, rows, file, offset, casts))
            start += rows
    description: str = file_format
    if len(files) > 1:
        description = say("{format}, {count:,} files", format=file_format, count=len(files))
    kinds = {name: kind for file in files for name, kind in file.category_kinds.items()}
    return Contents(description, schema, pieces, notes, faults=faults, category_kinds=kinds)


def has_pandas_categories(path: Path) -> bool:
    """Of an Arrow file or stream, whose schema comes first, after a marker and its length."""
    with path.open("rb") as file:
        file.seek(file.read(128).find(b"\xff" * 4) + 4)
        schema = file.read(min(int.from_bytes(file.read(4), "little"), _MOST_SCHEMA_BYTES))
    return b'"categorical"' in schema


def load_arrow(path: Path, name: str, options: ReadOptions, *, stream: bool) -> Contents:
    """Whole. Polars loses the order of pandas' categories, and fails on a missing one."""
    from arro3.io import read_ipc, read_ipc_stream

    with _explained(name, "Arrow", Exception):
        batches = (read_ipc_stream if stream else read_ipc)(path)
        if has_pandas_categories(path) or any(map(is_beyond_polars, batches.schema.types)):
            table: object = batches.read_all()
        else:
            table = pl.read_ipc_stream(path)
    return read_frame(table, options, "Arrow")


@contextmanager
def _explained(
    name: str, file_format: Format, failure: type[Exception] = OSError
) -> Iterator[None]:
    """arro3 has no class of errors: its `failure` is a bare Exception."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, failure) as error:
        reason = str(error).partition("\n")[0]
        raise InputError.saying(
            "Cannot read {name} as {file_format}: {reason}. Check that the file is complete.",
            name=name,
            file_format=file_format,
            reason=reason,
        ) from error


def _scan(
    path: Path, file_format: Format, schema: Mapping[str, pl.DataType] | None = None
) -> pl.LazyFrame:
    if file_format == "Parquet":
        casts = pl.ScanCastOptions(datetime_cast="nanosecond-downcast")
        return pl.scan_parquet(
            path, glob=False, hive_partitioning=False, schema=schema, cast_options=casts
        )
    return pl.scan_ipc(path, glob=False, hive_partitioning=False)


def _readable(path: Path, name: str, file_format: Format, scratch: Scratch) -> Path:
    """The file, or a temporary copy if Polars would refuse it for the type of some column."""
    from arro3 import core, io

    is_parquet, beyond = file_format == "Parquet", dict[int, Any]()
    with suppress(Exception):  # Polars says what is wrong with the file
        # Polars looks first, as arro3 panics on a damaged footer.
        stored = pl.read_parquet_metadata(path).get("ARROW:schema") if is_parquet else None
        batches = described = (io.read_parquet if is_parquet else io.read_ipc)(path)
        if stored:  # Polars takes the zones from there, even where arro3 does not
            described = io.read_ipc_stream(BytesIO(b64decode(stored)))
        beyond = {i: t for i, t in enumerate(described.schema.types) if is_beyond_polars(t)}
    if not beyond:
        return path
    with _explained(name, file_format, Exception):
        table = batches.read_all()
        columns = list[Any](table.columns)
        fields = [column.field for column in columns]
        for position, dtype in beyond.items():
            cells = within_polars(columns[position].cast(dtype))
            if is_parquet and cells.dtype.is_float():  # an interval's months are lost in reading
                cells = cells.reshape((-1, 1))
            columns[position] = chunks = core.ChunkedArray.from_arrow(cells)
            fields[position] = core.Field(fields[position].name, chunks.type)
        schema = core.Schema(fields, metadata=table.schema.metadata)
        whole = [column.combine_chunks() for column in columns if table.num_rows]
        rows = [core.RecordBatch(whole, schema=schema)] if whole else []
        table = core.Table.from_batches(rows, schema=schema)
    with scratch.new_file(Exception) as copy:
        (io.write_parquet if is_parquet else io.write_ipc)(table, copy)
    return copy


def _open(
    path: Path,
    name: str,
    file_format: Format,
    options: ReadOptions,
    scratch: Scratch,
    root: Path | None,
) -> tuple[ColumnarFile, list[Note]]:
    stamp = Stamp.of(_readable(path, name, file_format, scratch))
    with _explained(name, file_format):
        scan = _scan(stamp.path, file_format)
        stored = scan.collect_schema()
        headers = [(i, header) for i, header in enumerate(stored) if not header.startswith(_INDEX)]
        positions, notes = name_columns(headers)
        rows = scan.select(pl.len()).collect().item()
    if not positions:
        raise InputError.saying(
            "{name} is empty: it has no columns.", name=name or say("The table")
        )
    constants: dict[str, str | None] = {}
    for folder in path.relative_to(root).parent.parts if root else ():
        key, equals, value = map(unquote, folder.partition("="))
        if key and equals and key not in positions:
            constants[key] = None if value == "__HIVE_DEFAULT_PARTITION__" else value
    # An INT96 time comes as nanoseconds, which reach only from 1677 to 2262.
    narrow = [header for header, dtype in stored.items() if dtype == pl.Datetime("ns")]
    widened = narrow and file_format == "Parquet"
    requested = {**stored, **dict.fromkeys(narrow, pl.Datetime("us"))} if widened else None
    dtypes = list((requested or stored).values())
    schema, decoders = {}, {}
    for column, position in positions.items():
        schema[column] = dtype = dtypes[position]
        with _explained(name, file_format):
            decode = decoder_of(dtype, partial(_sample, scan, position))
        if decode:
            decoders[column], schema[column] = decode, decode(pl.Series(dtype=dtype)).dtype
    schema |= dict.fromkeys(constants, pl.String())
    notes += [index_note()] if len(headers) < len(stored) else []
    # For any slice, Polars may fetch the whole row group of each column that it is asked for.
    group_bytes = stamp.size * min(1, _ROWS_IN_GROUP / max(rows, 1))
    at_once = max(1, int(len(stored) * options.partition_bytes / group_bytes))
    file = ColumnarFile(
        stamp, name, file_format, rows, positions, constants, schema, at_once, requested, decoders
    )
    if file_format == "Parquet" and rows:
        with _explained(name, file_format, Exception):
            file, lost = _with_categories(file, stored.names())
        notes += lost
    return file, notes


def _sample(scan: pl.LazyFrame, position: int) -> pl.Series:
    return scan.select(pl.nth(position)).drop_nulls().head(SAMPLED_VALUES).collect().to_series()


def _with_categories(file: ColumnarFile, headers: Sequence[str]) -> tuple[ColumnarFile, list[Note]]:
    """Give the columns that were categorical in pandas their categories again."""
    declared = pandas_categoricals(pl.read_parquet_metadata(file.stamp.path).get("pandas"))
    dtypes = {
        name: file.schema[name] for name, at in file.positions.items() if headers[at] in declared
    }
    # Parquet keeps the order of texts only; other categories are sorted.
    texts = [name for name, dtype in dtypes.items() if dtype == pl.Categorical]
    dictionaries, notes = {}, []
    # arro3 reads every column, and crashes on a dictionary of booleans or decimals.
    if texts and any(dtype in (pl.Boolean, pl.Decimal) for dtype in dtypes.values()):
        message = say(
            "The categories of {texts} are sorted: their order cannot be read beside a "
            "categorical of booleans or decimals. Save that one as a plain column.",
            texts=listed(texts),
        )
        notes.append(Note("category_order", message, tuple(texts)))
    elif texts:
        from arro3.io import read_parquet

        first = read_parquet(file.stamp.path, batch_size=1).read_next_batch()
        dictionaries = {name: [dictionary_of(first.column(file.positions[name]))] for name in texts}
    schema, kinds = dict(file.schema), {}
    for name, dtype in dtypes.items():
        if dtype.is_nested() or dtype == pl.Binary:
            continue
        # Later row groups may have values that the first dictionary lacks.
        distinct = file.scan().select(pl.nth(file.positions[name])).unique()
        values = file.decode(name, distinct.collect(engine="streaming").to_series().sort())
        schema[name] = enum_of(*dictionaries.get(name, []), values)
        if kind := category_kind(dtype, ordered=declared[headers[file.positions[name]]]):
            kinds[name] = kind
    return replace(file, schema=schema, category_kinds=kinds), notes


def _type_group(dtype: pl.DataType) -> Message:
    if dtype.is_numeric():
        return say("numbers")
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return say("text")
    if dtype in (pl.Date, pl.Datetime):
        return say("dates")
    return say("{kind} values", kind=str(dtype.base_type()))


def _common_type(column: str, files: Sequence[ColumnarFile]) -> tuple[pl.DataType, str | None]:
    """The type that serves every file, or why there is none."""
    if len({_type_group(file.schema[column]) for file in files}) > 1:
        files = [file for file in files if not file.is_empty(column)] or files[:1]
    dtype = files[0].schema[column]
    for file in files:
        if _type_group(file.schema[column]) != _type_group(dtype):
            return dtype, (
                say(
                    "Column '{column}' holds {kind} in {file} but {other_kind} in {name}. Save it "
                    "with one type, or --drop it.",
                    column=column,
                    kind=_type_group(file.schema[column]),
                    file=file.name,
                    other_kind=_type_group(dtype),
                    name=files[0].name,
                )
            )
    if all(file.schema[column] == dtype for file in files):
        return dtype, None
    enums = [enum for file in files if isinstance(enum := file.schema[column], pl.Enum)]
    if len(enums) == len(files):
        return merge_enums(enums), None
    if all(file.schema[column].is_integer() for file in files):
        return pl.Int128(), None
    zones = {getattr(file.schema[column], "time_zone", None) for file in files}
    moments = pl.Datetime("us", zones.pop() if len(zones) == 1 else "UTC")
    widest = {"numbers": pl.Float64(), "text": pl.Categorical(), "dates": moments}
    return widest.get(_type_group(dtype), dtype), None
