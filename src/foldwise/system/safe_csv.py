"""Writing CSV that is safe to open in a spreadsheet."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import polars as pl

_FORMULA = r"^(?:[\t\r]|\s*[=+\-@＝＋－＠])"
# A signed number, with or without separators, is read by a spreadsheet as just that.
_NUMBER = r"^ *[+-](?:[0-9][0-9.,]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?%? *$"


def write_csv(frames: Iterable[pl.DataFrame], out: BinaryIO) -> None:
    """Write the frames as one UTF-8 table, with floats in full."""
    for index, frame in enumerate(frames):
        if index == 0:
            header = _safe(pl.Series(frame.columns)).to_frame().transpose()
            out.write(header.write_csv(include_header=False).encode())
        safe = pl.DataFrame({str(position): _safe(cells) for position, cells in enumerate(frame)})
        # In one column, a missing cell would be an empty line, which other readers skip.
        missing = '""' if frame.width == 1 else ""
        encoded = io.BytesIO()  # Polars would write past Python's buffer, and hide its errors
        safe.write_csv(encoded, include_header=False, null_value=missing)
        out.write(encoded.getbuffer())


def csv_bytes(frame: pl.DataFrame) -> bytes:
    out = io.BytesIO()
    write_csv([frame], out)
    return out.getvalue()


def save_csv(frames: Iterable[pl.DataFrame], path: Path) -> None:
    with path.open("wb") as out:
        write_csv(frames, out)


def _safe(cells: pl.Series) -> pl.Series:
    """With an apostrophe before text that a spreadsheet would run as a formula."""
    if cells.dtype == pl.Duration:
        return cells.dt.to_string("iso")
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cells
    if isinstance(cells.dtype, pl.Enum) and not cells.dtype.categories.str.contains(_FORMULA).any():
        return cells
    text = cells.cast(pl.String)
    if not (risky := text.str.contains(_FORMULA)).any():
        return text
    return ("'" + text).zip_with(risky & ~text.str.contains(_NUMBER), text)
