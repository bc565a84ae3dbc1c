"""Running an export on a frame, and comparing the result with `predict_table`."""

import re
import sys
import warnings
from datetime import date
from pathlib import Path
from uuid import uuid4

import numpy as np
import onnx
import onnxruntime
import polars as pl
import polars.selectors as cs
from polars.testing import assert_frame_equal

import foldwise
from foldwise.export import to_onnx, to_sql

TYPES = {
    pl.Float64: "DOUBLE PRECISION",
    pl.Float32: "REAL",
    pl.Int64: "BIGINT",
    pl.Int32: "INTEGER",
    pl.String: "TEXT",
    pl.Boolean: "BOOLEAN",
    pl.Date: "DATE",
    pl.Datetime: "TIMESTAMP",
}


def quoted(name, mark='"'):
    return mark + name.replace(mark, mark * 2) + mark


def fit(table, **options):
    options = {"alpha": 0.01, "folds": 0, "test_size": 0, "no_report": True, **options}
    return foldwise.fit(table, **options).model


class Database:
    def __init__(self, name, connection):
        self.name, self.connection = name, connection

    def load(self, frame, table="data"):
        def declared(dtype):
            return "TIMESTAMPTZ" if getattr(dtype, "time_zone", None) else TYPES[dtype.base_type()]

        def stored(cell):
            return str(cell) if isinstance(cell, date) else cell

        if self.name == "duckdb":
            self.connection.from_arrow(frame.to_arrow()).create(quoted(table))
            return
        columns = ", ".join(f"{quoted(name)} {declared(t)}" for name, t in frame.schema.items())
        self.connection.execute(f"CREATE TEMP TABLE {quoted(table)} ({columns})")
        rows = [list(map(stored, row)) for row in frame.rows()]
        if self.name == "sqlite":
            marks = ", ".join("?" * frame.width)
            self.connection.executemany(f"INSERT INTO {quoted(table)} VALUES ({marks})", rows)
            return
        with self.connection.cursor().copy(f"COPY {quoted(table)} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def execute(self, sql):
        return self.connection.execute(sql)

    def query(self, sql):
        cursor = self.execute(sql)
        names, rows = [column[0] for column in cursor.description], cursor.fetchall()
        return {name: [row[i] for row in rows] for i, name in enumerate(names)}

    def predict(self, model, frame, **options):
        self.load(frame)
        try:
            return self.query(to_sql(model, self.name, **options))
        finally:
            self.execute("DROP TABLE data")


class MySql(Database):
    def __init__(self, connection):
        super().__init__("mysql", connection)

    def execute(self, sql):
        cursor = self.connection.cursor()
        cursor.execute(sql)
        return cursor

    def load(self, frame, table="data"):
        types = TYPES | {pl.Float32: "FLOAT", pl.Datetime: "DATETIME(6)"}
        columns = [
            f"{quoted(name, '`')} {types[t.base_type()]}" for name, t in frame.schema.items()
        ]
        self.execute(f"CREATE TEMPORARY TABLE {quoted(table, '`')} ({', '.join(columns)})")
        # MySQL can store neither NaN nor infinity.
        frame = frame.fill_nan(None).with_columns(cs.float().replace(np.inf, sys.float_info.max))
        insert = f"INSERT INTO {quoted(table, '`')} VALUES ({', '.join(['%s'] * frame.width)})"
        self.connection.cursor().executemany(insert, frame.rows())


class Spark(Database):
    def __init__(self, session):
        super().__init__("spark", session)

    def execute(self, sql):
        return self.connection.sql(sql)

    def load(self, frame, table="data"):
        # From a file, the query is compiled as it would be for a real table.
        folder = Path(self.connection.conf.get("spark.sql.warehouse.dir").removeprefix("file:"))
        path = folder / f"{uuid4()}.parquet"
        frame.write_parquet(path)
        self.connection.read.parquet(str(path)).createOrReplaceTempView(quoted(table, "`"))

    def query(self, sql):
        result = self.execute(sql)
        rows = result.collect()
        return {name: [row[i] for row in rows] for i, name in enumerate(result.columns)}


class Onnx:
    name = "onnx"

    def predict(self, model, frame):
        graph = to_onnx(model)
        onnx.checker.check_model(graph, full_check=True)
        runtime = onnxruntime.InferenceSession(graph.SerializeToString())
        feed = {}
        for entry in runtime.get_inputs():
            cells = frame[entry.name.removesuffix(" (input)")]
            if entry.type == "tensor(string)":
                feed[entry.name] = cells.cast(pl.String).fill_null("").to_numpy()
            elif cells.dtype.is_temporal():
                feed[entry.name] = cells.dt.epoch("us").to_numpy() / 86_400e6
            else:
                feed[entry.name] = cells.cast(pl.Float64).to_numpy()
        outputs = zip(runtime.get_outputs(), runtime.run(None, feed), strict=True)
        return {
            entry.name: [None if cell == "" or cell != cell else cell for cell in cells.tolist()]
            for entry, cells in outputs
        }


def assert_same_table(database, model, frame, **options):
    """With options that add columns, whose cells may be empty."""
    expected = model.predict_table(frame, **options)
    found = database.predict(model, frame, **options)
    assert list(found) == expected.columns
    assert_frame_equal(pl.DataFrame(found, expected.schema), expected, rel_tol=1e-9, abs_tol=1e-10)


def assert_agrees(engine, model, frame):
    with warnings.catch_warnings(action="ignore", category=foldwise.DataWarning):
        expected = model.predict_table(frame)
    found = engine.predict(model, frame)
    assert list(found) == expected.columns
    for column in expected:
        if column.dtype == pl.String:
            assert found[column.name] == column.to_list()
        else:
            assert all(isinstance(cell, float) for cell in found[column.name])
            np.testing.assert_allclose(found[column.name], column, rtol=1e-10, atol=1e-10)


def unpadded(markdown):
    """Without the spaces that line up its columns."""
    return re.sub(r"(?<=[^|\s]) +(?= \|)|(?<=\| ) +(?= \||[^|\s])", "", markdown)
