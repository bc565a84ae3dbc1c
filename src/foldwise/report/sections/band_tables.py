"""A banded model's lookup tables, which stand in place of its coefficients."""

from collections.abc import Iterator

from foldwise.messages import sentences
from foldwise.model.schema import ModelData
from foldwise.report.drawing.elements import Element, Prose, TableCard
from foldwise.views.band_tables import IN_FULL, describe_rule, written_tables

_OPEN = 12


def elements(model: ModelData) -> Iterator[Element]:
    yield Prose(sentences(describe_rule(model), IN_FULL))
    for at, (name, header, rows) in enumerate(written_tables(model)):
        yield TableCard(name, header, rows, style="folded" * (at >= _OPEN))
