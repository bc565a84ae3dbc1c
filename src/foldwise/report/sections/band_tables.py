"""A banded model's lookup tables, which stand in place of its coefficients."""

from collections.abc import Iterator
from itertools import islice, zip_longest

import numpy as np

from foldwise.inference.importance import Parts, ranked
from foldwise.messages import say, sentences, worded
from foldwise.model.bands import lookups
from foldwise.model.schema import ModelData
from foldwise.report.drawing.elements import Element, Entry, Prose, TableCard, bars
from foldwise.views.band_tables import IN_FULL, describe_rule, written_tables

_OPEN, _LONG = 12, 25  # tables, and rows of one


def elements(model: ModelData) -> Iterator[Element]:
    """The largest effect first, with all bars on one scale."""
    bars_show = say("A blue bar raises the prediction, and an orange one lowers it.")
    yield Prose(sentences(describe_rule(model), bars_show, IN_FULL))
    parts, found = Parts(model), lookups(model)
    sizes = {parts.shapes[own.inputs].name: own.size for own in ranked(model)}
    drawn = iter(bars(np.concatenate([[], *(lookup.values.ravel() for lookup in found)])))
    tables = []
    for lookup, (name, header, rows) in zip(found, written_tables(model), strict=True):
        # The last row may be that of other levels, which has no bar.
        each = zip_longest(rows, islice(drawn, lookup.values.size))
        cells: list[list[Entry]] = [[row[0], bar or "", *row[1:]] for row, bar in each]
        first, *others = (worded(own).capitalize() for own in header)
        tables.append((sizes.get(lookup.shape.name, 0.0), name, [first, "", *others], cells))
    for at, (_, name, header, cells) in enumerate(sorted(tables, key=lambda table: -table[0])):
        is_folded = at >= _OPEN or len(cells) > _LONG
        yield TableCard(name, header, cells, style="lookup" + " folded" * is_folded)
