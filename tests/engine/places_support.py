"""Tables, files and comparisons for the tests of where rows live."""

import numpy as np
import polars as pl
from distributed import LocalCluster
from pytest import approx
from samples import flat, houses

from foldwise.engine.places.source import Progress

ROWS, FILES = 2400, 3


def make_cluster():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=60, **loopback)


def table_for(task):
    """A level, and missing values, first appear in the last file."""
    row, late = pl.int_range(ROWS), pl.int_range(ROWS) > ROWS - 300
    return houses(task, ROWS, gaps=False).with_columns(
        kind=pl.when(late & (row % 3 == 0)).then(pl.lit("barn")).otherwise("kind"),
        area=pl.when(~late | (row % 4 > 0)).then("area"),
        person=row * 7 % 97,
        day=row * 13 % 211,
        w=row % 3,
    )


def write(table, folder):
    folder.mkdir(exist_ok=True)
    for number, part in enumerate(table.iter_slices(ROWS // FILES)):
        part.write_parquet(folder / f"part-{number}.parquet")
    return folder


def assert_same(found, expected):
    assert found.splits.table().equals(expected.splits.table())
    assert [row.loss for row in found.cv] == approx([row.loss for row in expected.cv], rel=1e-6)
    assert flat(found.model.coefficients) == approx(flat(expected.model.coefficients), abs=1e-7)
    errors = [np.array(flat(result.model.std_errors), float) for result in (found, expected)]
    assert errors[0] == approx(errors[1], nan_ok=True)
    for name, score in expected.test.scores.items():
        own = found.test.scores[name]
        assert (own.value, own.lower, own.upper) == approx((score.value, score.lower, score.upper))


def messy_csv(table, path):
    """With a saved index, decimal commas, a last empty column and a total."""
    text = table.with_row_index("").write_csv(
        separator=";", decimal_comma=True, line_terminator=";\n"
    )
    total = ["Total" if name == "kind" else "" for name in ["", *table.columns, ""]]
    path.write_text(text.replace('""', "") + ";".join(total) + "\n")
    return path


class AtPass(Progress):
    def __init__(self, number, action):
        super().__init__()
        self.number, self.action = number, action

    def begin_pass(self):
        super().begin_pass()
        if self.passes == self.number:
            self.action()
