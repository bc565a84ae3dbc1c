"""A banded model's effects for a reviewer to read: one CASE each, with its breaks and levels."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
from sqlglot import exp

from foldwise.columns.inputs import NO_LIMITS, LabelInput, NumberInput, held
from foldwise.export.sql_steps import Query
from foldwise.export.sql_syntax import Node, case, fill, integer, is_among, string
from foldwise.model.bands import Band, Lookup, band_name
from foldwise.model.schema import ModelData, ShapeAxis
from foldwise.numerics.arrays import Array
from foldwise.numerics.interpolation import SAME

_PLAIN_DIGITS = 15  # so few are the same as a decimal and as a double


class BandCases:
    """Takes one step, after which each input has its own name and each level its own text."""

    def __init__(self, query: Query, model: ModelData, inputs: Sequence[Node]) -> None:
        self.query, self.model = query, model
        banded = {axis.input for shape in model.shapes for axis in shape.axes}
        used = sorted(banded | {offset.input for offset in model.offsets})
        values = [self._readable(at, inputs[at]) if at in banded else inputs[at] for at in used]
        named = query.step("column", values, [model.inputs[at].name for at in used])
        self.inputs = dict(zip(used, named, strict=True))

    def _readable(self, position: int, x: Node) -> Node:
        entry, query = self.model.inputs[position], self.query
        if isinstance(entry, LabelInput):
            unseen = "(unseen)"
            while unseen in entry.levels:
                unseen += "_"
            texts = [exp.Null() if level is None else string(level) for level in entry.levels]
            named = case(
                zip(map(integer, range(len(texts))), texts, strict=True), string(unseen), x
            )
            exact = query.dialect.exact_text
            return fill(exact, named, query.dialect) if exact else named
        assert isinstance(entry, NumberInput)
        if entry.limits == NO_LIMITS:
            return x
        return query.where(query.is_nothing(x), query.nothing(), held(query, x, entry.limits))

    def case(self, lookup: Lookup, values: Array, depth: int = 0) -> Node:
        """`values` has an axis for each of the lookup's. A pair has a CASE in each of its rows."""
        if depth == len(lookup.bands):
            is_whole = values.dtype.kind == "i"
            return integer(int(values)) if is_whole else self.query.total([float(values)])
        axis, bands = lookup.shape.axes[depth], lookup.bands[depth]
        results = [self.case(lookup, own, depth + 1) for own in values]
        if axis.knots:
            return self._of_number(axis, bands, results)
        tests = (self._has_level(axis, band) for band in bands)
        unseen = self.case(lookup, np.zeros((), values.dtype), len(lookup.bands))
        return case(zip(tests, results, strict=True), unseen)

    def _has_level(self, axis: ShapeAxis, band: Band) -> Node:
        entry, x = self.model.inputs[axis.input], self.inputs[axis.input]
        assert isinstance(entry, LabelInput)
        levels = [entry.levels[at] for at in band.levels]
        names = [level for level in levels if level is not None]
        tests = [is_among(x, names, self.query.dialect)] if names else []
        tests += [self.query.is_nothing(x)] * (None in levels)
        return reduce(lambda one, other: exp.Or(this=one, expression=other), tests)

    def _of_number(self, axis: ShapeAxis, bands: Sequence[Band], results: list[Node]) -> Node:
        query, x, entry = self.query, self.inputs[axis.input], self.model.inputs[axis.input]
        missing, codes, ranges = [], [], []
        for band, result in zip(bands, results, strict=True):
            if band.has_missing:
                missing.append((query.is_nothing(x), result))
            if band.code is not None:
                gap = query.call("abs", query.operate(x, "-", self._plain(band.code)))
                codes.append((query.operate(gap, "<=", SAME * (1 + abs(band.code))), result))
            elif band.high == math.inf:
                last = result
            elif band.high is not None:
                high = self._plain(band.high)
                if isinstance(entry, NumberInput) and entry.is_date:
                    high.add_comments([str(band_name(self.model, axis, Band(code=band.high)))])
                ranges.append((query.operate(x, "<", high), result))
        return case([*missing, *codes, *ranges], last)

    def _plain(self, value: float) -> Node:
        digits = repr(float(value)).removesuffix(".0")
        if "e" in digits or len(digits) > _PLAIN_DIGITS:
            return self.query.total([value])
        return exp.Literal(this=digits, is_string=False)
