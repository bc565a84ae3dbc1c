"""Terms with a pooled effect for each of many levels: a number's codes, and a slope for each shop.

A few modes cannot show them, so they are screened by sums over each level's rows.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from foldwise.fitting.catalogue import Catalogue
from foldwise.numerics.arrays import Array
from foldwise.terms.smooth import Smooth
from foldwise.workflow.search.residuals import Residuals
from foldwise.workflow.search.screening import Promise, column_gains

Offer = tuple[Smooth, Promise]
_MOST_OFFERS = 3  # of each kind in a round, as these terms are wide
_PRICE = 5e-5  # of the loss, for each column: a wide term slows every fit that follows
_MANY_LEVELS = 20  # the usual screening of pairs sees too few of a label that has more


def code_offers(
    catalogue: Catalogue,
    residuals: Residuals,
    numbers: Iterable[int],
    curves: Sequence[Promise],
    least: float,
) -> list[Offer]:
    """For the numbers whose values promise `least` more, each by itself, than a curve does."""
    rivals, found = {own.inputs: own.gain for own in curves}, []
    for number in numbers:
        if ("values", (number,)) in residuals.fit.spec.spans:
            continue
        if (axis := catalogue.code_axis(number)) is not None:
            places = (axis.place(part.readings) for part in residuals.parts)
            cells = [left + (share is not None and share > 0.5) for left, share in places]
            sums = _sums(residuals, cells, [1.0] * len(cells), len(axis.mass))
            promise = _promise(residuals, (number,), sums[..., axis.codes])
            if promise.gain > least + rivals.get((number,), 0):
                found.append((axis, promise))
    found.sort(key=lambda own: -own[1].gain)
    return [(axis.term, promise) for axis, promise in found[:_MOST_OFFERS]]


def with_slopes(
    catalogue: Catalogue,
    residuals: Residuals,
    pairs: list[Offer],
    inputs: Sequence[int],
    banned: Iterable[tuple[int, ...]],
    least: float,
) -> list[Offer]:
    """A slope for each level takes the place of a pair that promises less."""
    rivals = {own.inputs: own.gain for _, own in pairs} | dict.fromkeys(banned, np.inf)
    found = [
        own
        for own in _slope_promises(catalogue, residuals, inputs)
        if own.gain > max(least, rivals.get(own.inputs, 0))
    ]
    offers = []
    for own in sorted(found, key=lambda own: -own.gain)[:_MOST_OFFERS]:
        if term := catalogue.slopes_by_level(*own.inputs):
            # Its modes have unit variance over all rows, and not within one level.
            offers.append((term, own._replace(size=own.size * term.axes[1].mass.max())))
    taken = {term.key for term, _ in offers}
    others = [offer for offer in pairs if offer[0].key not in taken]
    return sorted(offers + others, key=lambda offer: -offer[1].gain)


def _slope_promises(
    catalogue: Catalogue, residuals: Residuals, inputs: Sequence[int]
) -> Iterator[Promise]:
    numbers = [i for i in inputs if i in catalogue.slopes and not catalogue.is_directed(i)]
    for label in (i for i in inputs if catalogue.numbers <= i < catalogue.texts.start):
        if (levels := len(catalogue.fold_map.shares[label - catalogue.numbers])) <= _MANY_LEVELS:
            continue
        cells = [part.readings[label] for part in residuals.parts]
        for number in numbers:
            is_open = ("pair", (number, label)) not in residuals.fit.spec.spans
            if is_open and (line := catalogue.line_axis(number)):
                x = [line.columns(part.readings, 1, np.float32)[0] for part in residuals.parts]
                sums = _sums(residuals, cells, x, levels)
                yield _promise(residuals, (number, label), sums[..., catalogue.sloped(label)])


def _sums(
    residuals: Residuals, cells: Sequence[Array], x: Sequence[Array | float], count: int
) -> Array:
    """(3, outputs, cells): the score, information and noise of `x` within each cell."""
    sums = np.zeros((3, len(residuals.parts[0].slopes), count))
    for part, at, own in zip(residuals.parts, cells, x, strict=True):
        each = part.slopes * own, part.curvatures * own**2, part.squares * own**2
        sums += [[np.bincount(at, row, count)[:count] for row in rows] for rows in each]
    return sums


def _promise(residuals: Residuals, inputs: tuple[int, ...], sums: Array) -> Promise:
    gains, sizes = column_gains(residuals, sums, np.ones(sums.shape[2]))
    best = int(gains.sum(axis=1).argmax())
    gain, rows = float(gains[best].sum()), sum(len(part.kept) for part in residuals.parts)
    return Promise(inputs, gain * (gain > _PRICE * sums.shape[2] * rows / 2), float(sizes[best]))
