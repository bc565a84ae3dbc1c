"""JSON Lines, and the single JSON array of objects that some tools write instead."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from foldwise.errors import InputError
from foldwise.messages import say
from foldwise.reading.cells.numbers import unmistakable
from foldwise.reading.contents import Contents
from foldwise.reading.delimited.records import LineStart, check_field_sizes, read_lines
from foldwise.reading.formats.frames import columns_of_rows
from foldwise.reading.grids.column_names import check_width, name_columns
from foldwise.reading.read_options import ReadOptions
from foldwise.reading.storage.keepers import Batch, LocalKeeper
from foldwise.reading.storage.pieces import LINE, Span, pieces_of, spans_of
from foldwise.reading.storage.unpacking import not_text

_Objects = tuple[list[dict[str, Any]], list[int]]  # with the line of each


@dataclass(frozen=True)
class _Widened:
    """A batch seen with the keys and types of the whole file."""

    batch: Batch
    present: frozenset[str]
    dtypes: Mapping[str, pl.DataType]

    def read(self, fields: Sequence[str], offset: int, rows: int) -> list[pl.Series]:
        present = [field for field in fields if field in self.present]
        found = dict(zip(present, self.batch.read(present, offset, rows), strict=True))
        columns = []
        for field in fields:
            cells = found.get(field, pl.repeat(None, rows, eager=True))
            dtype = self.dtypes.get(field, cells.dtype)
            to_text = dtype == pl.String and cells.dtype.is_float()
            columns.append(unmistakable(cells) if to_text else cells.cast(dtype))
        return columns


def read_json(path: Path, is_array: bool, options: ReadOptions, local: LocalKeeper) -> Contents:
    keys: dict[str, str] = {}
    dtypes: dict[str, pl.DataType] = {}
    spans: list[Span] = []
    for rows, lines in [_array(path)] if is_array else _batches(path, options):
        columns = {LINE: pl.Series(lines)}
        for key, cells in columns_of_rows(rows):
            field = keys.setdefault(key, str(len(keys)))
            columns[field] = cells
            dtypes[field] = _wider(dtypes.get(field, cells.dtype), cells.dtype)
        check_field_sizes((c for c in columns.values() if c.dtype == pl.String), columns[LINE])
        check_width(len(keys))
        frame = pl.DataFrame(columns)
        spans += spans_of(frame, _Widened(local.keep(frame), frozenset(columns), dtypes), options)
    if not keys:
        raise InputError.saying("The table is empty: its objects have no keys.")
    positions, notes = name_columns(enumerate(keys))
    fields = {name: str(position) for name, position in positions.items()}
    schema = {name: dtypes[field] for name, field in fields.items()}
    pieces = pieces_of(spans, fields, "object" if is_array else "line")
    return Contents("JSON" if is_array else "JSON Lines", schema, pieces, notes)


def _wider(one: pl.DataType, other: pl.DataType) -> pl.DataType:
    if one == other or other == pl.Null or one.is_nested():
        return one
    if one == pl.Null or other.is_nested():
        return other
    return pl.Float64() if one.is_numeric() and other.is_numeric() else pl.String()


def _object(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(say("found a value without keys"))
    return value


def _array(path: Path) -> _Objects:
    try:
        rows = list(map(_object, json.loads(path.read_bytes().decode("utf-8-sig"))))
    except UnicodeError:
        raise not_text(say("The file"), "UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError.saying(
            "The file is not a JSON array of objects: {reason}.",
            reason=error.args[0] if error.args else "",
        ) from error
    return rows, list(range(1, len(rows) + 1))


def _batches(path: Path, options: ReadOptions) -> Iterator[_Objects]:
    rows, lines, size = [], [], 0
    for line, text in enumerate(read_lines(path, LineStart(0, 1)), 1):
        text = text.lstrip("\ufeff").strip()
        if not text or text.startswith(("//", "#")):
            continue
        try:
            rows.append(_object(json.loads(text.encode())))
        except UnicodeError:
            raise not_text(say("Line {line}", line=line), "UTF-8") from None
        except (ValueError, RecursionError) as error:
            raise InputError.saying(
                "The text on line {line} is not one JSON object: {reason}. Mend that line.",
                line=line,
                reason=error.args[0] if error.args else "",
            ) from error
        lines.append(line)
        # As Python objects, the rows take about ten times their text.
        if (size := size + len(text)) > options.partition_bytes / 5:
            yield rows, lines
            rows, lines, size = [], [], 0
    if rows:
        yield rows, lines
