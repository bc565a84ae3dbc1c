"""The intercept, and the terms of single numbers: each number, its powers and its missing flag.

Σ weight · (x − centre) / scale = x @ slopes + constant, and each higher power is one more product.
A block of rows is read from memory once: its least and greatest values show which columns need
any closer look, and the products follow while the block is in cache.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from foldwise.columns.inputs import Factor, NumberInput
from foldwise.model.extrapolation import ordinary_range
from foldwise.model.schema import ModelData, Term
from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import LARGEST
from foldwise.numerics.workspace import scratch
from foldwise.system.threads import parallel_map

_CELLS_IN_CACHE, _FEWEST_ROWS = 262_144, 1024
# Moving a centre of this many scales into the constant costs 2 of the 16 digits.
_FOLDED_CENTRE = 100
_EXTREME_SCALE = 1e100  # a slope in the user's units might overflow


class _Powers(NamedTuple):
    """The terms that have one exponent above 1."""

    exponent: int
    columns: Array
    centres: Array
    scales: Array
    weights: Array

    def margins(self, x: Array) -> Array:
        scaled = x[:, self.columns]
        scaled -= self.centres
        scaled /= self.scales
        raised = scaled * scaled
        for _ in range(self.exponent - 2):  # many times faster than np.power
            raised *= scaled
        return np.asarray(raised @ self.weights)


class NumberTerms:
    """`inputs` are the positions of the numbers that have no transform: the matrix's columns."""

    def __init__(self, model: ModelData) -> None:
        entries = {
            position: entry
            for position, entry in enumerate(model.inputs)
            if isinstance(entry, NumberInput) and not entry.transforms
        }
        self.inputs = list(entries)
        self.terms: set[int] = set()  # the positions of those that the products cover
        column_of = {position: column for column, position in enumerate(entries)}
        self._slopes = np.zeros((len(entries), model.margins))
        self._constant, centres = np.zeros(model.margins), np.zeros(len(entries))
        self._flags = np.zeros_like(self._slopes)
        higher, sloped = defaultdict(list), set()
        for position, term in enumerate(model.terms):
            factor = _lone_factor(term, entries)
            if not term.factors:
                self._constant += term.weight
            elif factor and factor.kind == "missing":
                self._flags[column_of[factor.input]] += term.weight
            elif factor and factor.kind == "power" and factor.index > 1:
                own = column_of[factor.input], factor.centre, entries[factor.input].scale
                higher[factor.index].append((*own, term.weight))
            elif factor and (factor.kind, factor.index) == ("power", 1):
                if (column := column_of[factor.input]) in sloped:  # it has room for one centre
                    continue
                self._slopes[column], centres[column] = term.weight, factor.centre
                sloped.add(column)
            else:
                continue
            self.terms.add(position)
        self._powers = [
            _Powers(exponent, *map(np.array, zip(*terms, strict=True)))
            for exponent, terms in higher.items()
        ]
        scales = np.array([entry.scale for entry in entries.values()])
        self._slopes /= scales[:, None]
        self._centres = centres if (abs(centres) / _FOLDED_CENTRE > scales).any() else None
        if self._centres is None:
            self._constant -= centres @ self._slopes

        self._means = np.array([entry.mean for entry in entries.values()])
        limits = np.array([entry.limits for entry in entries.values()], float).reshape(-1, 2).T
        self._limits = np.fmax(limits[0], -np.inf), np.fmin(limits[1], np.inf)
        ordinary = np.array([*map(ordinary_range, entries.values())]).reshape(-1, 2).T
        self._floor = np.maximum(ordinary[0], self._limits[0]).clip(min=-LARGEST)
        self._ceiling = np.minimum(ordinary[1], self._limits[1]).clip(max=LARGEST)
        self._block_rows = max(_FEWEST_ROWS, _CELLS_IN_CACHE // max(1, len(entries)))

    def apply(self, runs: Sequence[Array], count: int) -> tuple[Array, list[int]]:
        """These terms' (rows, margins), and the inputs that may be missing, far or infinite.

        `runs` are matrices whose columns, side by side, are those of `inputs`.
        """
        z, doubtful = np.zeros((count, len(self._constant))), set[int]()
        starts = range(0, count if runs else 0, self._block_rows)
        doubtful.update(*parallel_map(partial(self._multiply, runs, z), starts))
        z += self._constant
        return z, [self.inputs[column] for column in sorted(doubtful)]

    @np.errstate(all="ignore")
    def _multiply(self, runs: Sequence[Array], z: Array, start: int) -> list[int]:
        rows = slice(start, start + self._block_rows)
        given = x = runs[0][rows]
        if len(runs) > 1 or x.dtype != np.float64:
            x = np.concatenate([run[rows] for run in runs], axis=1, out=self._spare(len(x)))
        low, high = np.minimum.reduce(x), np.maximum.reduce(x)  # NaN if any cell is
        ordinary = (low >= self._floor) & (high <= self._ceiling)
        doubtful = (~ordinary).nonzero()[0]
        if len(doubtful):
            if x is given:
                x = np.positive(given, out=self._spare(len(x)))
            cells = x[:, doubtful]
            is_missing = np.isnan(cells)
            np.copyto(cells, self._means[doubtful], where=is_missing)
            if (flags := self._flags[doubtful]).any():
                z[rows] += is_missing @ flags
            x[:, doubtful] = cells.clip(*(limit[doubtful] for limit in self._limits), out=cells)
        for powers in self._powers:
            z[rows] += powers.margins(x)
        if self._centres is not None:
            x = np.subtract(x, self._centres, out=self._spare(len(x)) if x is given else x)
        z[rows] += x @ self._slopes
        return list(doubtful.tolist())

    def _spare(self, rows: int) -> Array:
        return scratch("number terms", (len(self.inputs), rows), np.float64).T


def _lone_factor(term: Term, entries: dict[int, NumberInput]) -> Factor | None:
    if len(term.factors) != 1 or (entry := entries.get(term.factors[0].input)) is None:
        return None
    return term.factors[0] if 1 / _EXTREME_SCALE < entry.scale < _EXTREME_SCALE else None
