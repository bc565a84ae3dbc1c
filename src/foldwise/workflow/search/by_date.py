"""What each fit may know of the dates: where its own rows end, and the holidays that they show."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from foldwise.fitting.catalogue import Catalogue
from foldwise.fitting.later import Later
from foldwise.fitting.spec import Spec
from foldwise.numerics.arrays import Array
from foldwise.terms.straight import Straight
from foldwise.workflow.holidays import Holidays


def later_than(catalogue: Catalogue, mix: Array, time: str | None) -> Later | None:
    """After these cells, at their last level. A formula's terms carry on as it states them."""
    design, table = catalogue.design, catalogue.table
    number = next((at for at in catalogue.slopes if design.numbers[at].column == time), None)
    if number is None or catalogue.is_stated:
        return None
    ends = table.ends(number) if np.array_equal(mix, table.mix) else None
    times = np.concatenate([[], *(own[number] for at, own in table.parts.items() if mix[at])])
    return Later(number, float(ends[1] if ends else times.max()), 0.0) if len(times) else None


def unproven_columns(catalogue: Catalogue, mix: Array, holidays: Sequence[Holidays]) -> set[int]:
    """The design's terms for the days that a fold would not have found by itself."""
    found = set()
    for position, label in enumerate(catalogue.design.labels, catalogue.numbers):
        for own in holidays:
            if own.derivation.name == label.column and (names := own.unproven(mix)):
                each = zip(*catalogue.levels.get(position, ((), ())), strict=True)
                found |= {int(column) for column, level in each if label.levels[level] in names}
    return found


def without_columns(spec: Spec, columns: Collection[int]) -> Spec:
    if not columns:
        return spec
    terms = []
    for term in spec.terms:
        if isinstance(term, Straight) and not (stays := ~np.isin(term.columns, [*columns])).all():
            ridge = None if term.ridge is None else term.ridge[stays]
            term = replace(term, columns=term.columns[stays], ridge=ridge)
        terms.append(term)
    return spec.with_terms(term for term in terms if term.width)
