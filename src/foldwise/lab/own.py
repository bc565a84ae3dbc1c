"""A user's own columns, as an example for the lab."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from foldwise.columns.inputs import moment
from foldwise.errors import InputError
from foldwise.lab.examples import Example
from foldwise.messages import row_count, say, sentences
from foldwise.notes import listed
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
            raise InputError.saying(
                "'{target}' is the target, so it cannot also be a feature.", target=target
            )
        if not 0 < len(names) <= MOST_FEATURES:
            raise InputError.saying(
                "The lab takes 1 to {most_features} features; got {count}.",
                most_features=MOST_FEATURES,
                count=len(names),
            )
        table = raw.typed(dict.fromkeys([*names, target]))
        rows, complete = _sample(table, [*names, target])
    if complete < FEWEST_ROWS:
        raise InputError.saying(
            "The lab needs {fewest_rows} rows with a value in each of {names}; {name} has "
            "{complete}.",
            fewest_rows=FEWEST_ROWS,
            names=listed([*names, target]),
            name=raw.name,
            complete=complete,
        )
    if others := [name for name in names if table.kinds[name] not in ("number", "date")]:
        raise InputError.saying(
            "The lab's features must be numbers or dates, unlike {others}.", others=listed(others)
        )
    is_sample = len(rows) < complete
    for column in rows:
        if column.n_unique() == 1:
            fault = say("'{name}' has one value.", name=column.name)
            if is_sample:
                fault = say(
                    "'{name}' has one value in the lab's sample of {count} rows.",
                    name=column.name,
                    count=len(rows),
                )
            raise InputError(sentences(fault, say("Choose a column that varies.")))
        if column.dtype.is_numeric() and not 1 / _LARGEST < abs(column.to_numpy()).max() < _LARGEST:
            raise InputError.saying(
                "'{name}' is too large or small to draw. Change its units.", name=column.name
            )
    source = say("{name}: {rows}", name=raw.name, rows=row_count(len(rows)))
    if is_sample:
        source = say(
            "{name}: a sample of {count:,} rows of {total:,}",
            name=raw.name,
            count=len(rows),
            total=raw.rows,
        )
    elif len(rows) < raw.rows:
        source = say(
            "{name}: {count:,} rows of {total:,}", name=raw.name, count=len(rows), total=raw.rows
        )
    if complete < raw.rows:
        source = say(
            "{source} ({count:,} had a missing cell)", source=source, count=raw.rows - complete
        )
    is_date = {name: kind == "date" for name, kind in table.kinds.items()}
    titles, x = zip(*(_amounts(rows[name], is_date=is_date[name]) for name in names), strict=True)
    title, y, classes = _outcome(rows[target], is_date=is_date[target])
    return Example(source, titles, title, np.column_stack(x), y, classes)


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


def _amounts(column: pl.Series, *, is_date: bool) -> tuple[str, Array]:
    """The column's title and its numbers. Dates count the days from the first."""
    values = column.to_numpy().astype(float)
    if not is_date:
        return column.name, values
    title = say("{name} (days since {first})", name=column.name, first=moment(values.min()))
    return title, values - values.min()


def _outcome(column: pl.Series, *, is_date: bool) -> tuple[str, Array, tuple[str, ...]]:
    values = column.unique().sort().to_list()
    if len(values) == 2:
        label = moment if is_date else "{:.15g}".format if column.dtype.is_numeric() else str
        return column.name, (column == values[1]).to_numpy() * 1.0, tuple(map(label, values))
    if not column.dtype.is_numeric():
        raise InputError.saying(
            "The lab's target must be a number or have two classes; '{name}' has {values}. "
            "foldwise fit takes any number of classes.",
            name=column.name,
            values=listed(values),
        )
    return *_amounts(column, is_date=is_date), ()
