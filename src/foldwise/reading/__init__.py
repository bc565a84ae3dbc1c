"""Reading tables as people really save them. docs/files.md states the rules."""

from foldwise.reading.formats.frames import to_polars
from foldwise.reading.opening import open_table
from foldwise.reading.raw import RawTable, Remembered
from foldwise.reading.read_options import ReadOptions

__all__ = ["RawTable", "ReadOptions", "Remembered", "open_table", "to_polars"]
