"""Reading tables as people really save them. docs/files.md states the rules."""

from foldwise.tables.reading.frames import to_polars
from foldwise.tables.reading.opening import open_table
from foldwise.tables.reading.options import ReadOptions
from foldwise.tables.reading.raw import RawTable

__all__ = ["RawTable", "ReadOptions", "open_table", "to_polars"]
