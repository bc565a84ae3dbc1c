"""A user's own columns, as an example for the lab."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from foldwise.errors import InputError
from foldwise.lab.examples import Example
from foldwise.notes import counted, listed
from foldwise.numerics.arrays import Array, scramble
from foldwise.reading import ReadOptions, open_table
from foldwise.reading.names import find_columns
from foldwise.reading.table import Table

FEWEST_ROWS, MOST_ROWS, MOST_FEATURES = 3, 200, 6
_LARGEST = 1e30  # high powers and squared costs must stay finite


def read_example(
    data: Any, target: str, features: str | Sequence[str], reading: ReadOptions
) -> Example:
    with open_table(data, reading) as raw:
        [target] = find_columns([target], raw.columns)
        names = list(dict.fromkeys(find_columns(features, raw.columns)))
        if target in names:
            raise InputError(f"'{target}' is the target, so it cannot also be a feature.")
        if not 0 < len(names) <= MOST_FEATURES:
            raise InputError(f"The lab takes 1 to {MOST_FEATURES} features; got {len(names)}.")
        table = raw.typed(dict.fromkeys([*names, target]))
        rows, complete = _sample(table, [*names, target])
    if complete < FEWEST_ROWS:
        raise InputError(
            f"The lab needs {FEWEST_ROWS} rows with a value in each of {listed([*names, target])}; "
            f"{raw.name} has {complete}."
        )
    if others := [name for name in names if table.kinds[name] != "number"]:
        raise InputError(f"The lab's features must be numbers, unlike {listed(others)}.")
    where = f" in the lab's sample of {len(rows)} rows" * (len(rows) < complete)
    for column in rows:
        if column.n_unique() == 1:
            raise InputError(f"'{column.name}' has one value{where}. Choose a column that varies.")
        if column.dtype.is_numeric() and not 1 / _LARGEST < abs(column.to_numpy()).max() < _LARGEST:
            raise InputError(f"'{column.name}' is too large or small to draw. Change its units.")
    source = f"{raw.name}: {'a sample of ' * bool(where)}{counted(len(rows), 'row')}"
    source += f" of {raw.rows:,}" * (len(rows) < raw.rows)
    source += f" ({raw.rows - complete:,} had a missing cell)" * (complete < raw.rows)
    y, classes = _outcome(rows[target])
    return Example(source, tuple(names), target, rows[names].to_numpy().astype(float), y, classes)


def _sample(table: Table, names: list[str]) -> tuple[pl.DataFrame, int]:
    """The complete rows with the lowest hashes, in order; and how many are complete."""
    kept, complete = [], 0
    for partition in table.partitions:
        frame = partition.load(names)
        filled = np.flatnonzero(np.all([column.is_not_null().to_numpy() for column in frame], 0))
        complete += len(filled)
        chosen = filled[_lowest(partition.start + filled)]
        kept.append((partition.start + chosen, frame[chosen]))
    if not complete:
        return pl.DataFrame(), 0
    positions, frames = zip(*kept, strict=True)
    return pl.concat(frames)[_lowest(np.concatenate(positions))], complete


def _lowest(positions: Array) -> Array:
    return np.sort(np.argsort(scramble(positions))[:MOST_ROWS])


def _outcome(column: pl.Series) -> tuple[Array, tuple[str, ...]]:
    values = column.unique().sort().to_list()
    if len(values) == 2:
        labels = (value if isinstance(value, str) else f"{value:.15g}" for value in values)
        return (column == values[1]).to_numpy().astype(float), tuple(labels)
    if not column.dtype.is_numeric():
        raise InputError(
            f"The lab's target must be a number or have two classes; '{column.name}' has "
            f"{listed(values)}. foldwise fit takes any number of classes."
        )
    return column.to_numpy().astype(float), ()
