"""A partition's numbers as matrices of columns × rows, left where they are stored."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from foldwise.columns.atoms import Atom
from foldwise.columns.inputs import transformed
from foldwise.numerics.arrays import Array
from foldwise.reading.table import Partition

_BAND = 32_768  # numbers: few enough to stay in cache from one step to the next
_COLUMNS_IN_A_LINE = 8  # of the cache, where a matrix is stored row by row


def load_runs(
    partition: Partition, atoms: Sequence[Atom], frame: pl.DataFrame, used: Array
) -> list[Array]:
    """The atoms' values in order, in runs of neighbours, with NaN where they are missing.

    `frame` holds the columns of those that are transformed.
    """
    runs: list[Array] = []
    for is_transformed, group in itertools.groupby(atoms, lambda atom: bool(atom.transforms)):
        if is_transformed:
            for atom in group:
                cells = frame[atom.column]
                runs.append(transformed(cells, atom.transforms, partition.locate, used)[None])
        else:
            runs += [run.T for run in partition.number_runs([atom.column for atom in group])]
    return runs


def bands(runs: Sequence[Array], rows: slice) -> Iterator[tuple[slice, Array]]:
    """Some columns at a time: their positions, and these rows of them as contiguous float64.

    A long column is a band of its own, and is not copied. Short ones are joined.
    """
    width = max(1, _BAND // max(1, rows.stop - rows.start))
    waiting: list[Array] = []
    first = stop = 0
    for run in runs:
        step = width if run.strides[1] == run.itemsize else max(width, _COLUMNS_IN_A_LINE)
        for start in range(0, len(run), step):
            waiting.append(run[start : start + step, rows])
            stop += len(waiting[-1])
            if stop - first >= width:
                yield slice(first, stop), _joined(waiting)
                waiting, first = [], stop
    if waiting:
        yield slice(first, stop), _joined(waiting)


def _joined(pieces: list[Array]) -> Array:
    return np.ascontiguousarray(pieces[0] if len(pieces) == 1 else np.concatenate(pieces), float)
