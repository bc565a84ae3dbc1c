"""Marking on a design what its rows cover: limits of numbers, and pairings of levels."""

import dataclasses
from collections.abc import Callable, Mapping

import numpy as np
from msgspec.structs import replace

from foldwise.columns.atoms import Atom
from foldwise.columns.inputs import Interaction, Limits
from foldwise.columns.tails import rounded_range
from foldwise.design.bases.basis import Number
from foldwise.design.design import Design
from foldwise.numerics.arrays import Array


def with_limits(design: Design, limits: Mapping[Atom, Limits]) -> Design:
    """The design with these numbers held to their limits, which also bound their saved ranges."""

    def limited(number: Number) -> Number:
        if number.atom not in limits:
            return number
        low, high = limits[number.atom]
        least, greatest = number.ends
        ends = least if low is None else low, greatest if high is None else high
        return replace(number, limits=(low, high), range=rounded_range(*ends))

    if not limits:
        return design
    return dataclasses.replace(design, numbers=list(map(limited, design.numbers)))


def with_absent_pairings(design: Design, squares: Callable[[], Array]) -> Design:
    """`squares` gives each shared column's sum of squares, which is 0 where no row falls."""
    runs = [run for run in design.layout.shared_runs if len(run.labels) > 1]
    if not runs:
        return design
    sums = squares()
    occurs: dict[tuple[int, ...], Array] = {}
    for run in runs:
        occurs[run.labels] = (sums[run.span] > 0).reshape(run.shape) | occurs.get(run.labels, False)
    labels = list(design.labels)
    for crossed, table in occurs.items():
        if absent := tuple(map(tuple, np.argwhere(~table).tolist())):
            inputs = tuple(len(design.numbers) + label for label in crossed)
            first = labels[crossed[0]]
            found = (*first.interactions, Interaction(inputs, absent))
            labels[crossed[0]] = replace(first, interactions=found)
    return design if labels == list(design.labels) else dataclasses.replace(design, labels=labels)
