"""Reading tables as people really save them. docs/files.md states the rules."""

from foldwise.tables.reading.frames import to_polars
from foldwise.tables.reading.opening import open_table
from foldwise.tables.reading.options import ReadOptions
from foldwise.tables.reading.raw import RawTable
from foldwise.tables.reading.typed import Remembered

__all__ = ["RawTable", "ReadOptions", "Remembered", "open_table", "to_polars"]
