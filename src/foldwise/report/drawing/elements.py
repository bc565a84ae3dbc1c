"""What a page is made of, beside charts. templates/elements.html draws each class."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import ArrayLike

from foldwise.report.drawing.charts import Chart


@dataclass(frozen=True)
class Prose:
    words: str
    heading: str = ""


@dataclass(frozen=True)
class CodeCard:
    title: str
    source: str


@dataclass(frozen=True)
class Bar:
    """A table cell that draws a value from zero, and its interval. Places are in percent."""

    zero: float
    value: float
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class Shaded:
    """A table cell that is darker for a larger share."""

    text: str
    share: float
    colour: str


Entry = str | Bar | Shaded


@dataclass(frozen=True)
class TableCard:
    """`style` may hold half (as wide as a chart), words, matrix or folded (opens on a click)."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Entry]]
    caption: str = ""
    style: str = ""

    def draws_bars(self, column: int) -> bool:
        return any(isinstance(row[column], Bar) for row in self.rows)


Element = Prose | CodeCard | TableCard | Chart


@dataclass(frozen=True)
class Section:
    """A heading that the menu links to, and what stands under it."""

    anchor: str
    title: str
    elements: Iterable[Element]

    def laid_out(self) -> Iterator[tuple[Element, bool]]:
        """Each element, and whether it is half-width with no neighbour, so should fill its line."""
        for is_half, group in groupby(self.elements, _is_half):
            run = list(group)
            for place, element in enumerate(run, 1):
                yield element, is_half and place == len(run) and place % 2 == 1


def _is_half(element: Element) -> bool:
    return isinstance(element, Chart) or (
        isinstance(element, TableCard) and "half" in element.style
    )


def bars(values: ArrayLike, reach: ArrayLike = np.nan) -> list[Entry]:
    """Bars on one scale. `reach` is the half-width of each interval, or NaN."""
    values, reach = np.broadcast_arrays(np.asarray(values, float), reach)
    # One vast interval must not shrink every bar to nothing.
    limit = 3 * np.abs(np.nan_to_num(values)).max(initial=0)
    ends = np.column_stack([0 * values, values, values - reach, values + reach]).clip(-limit, limit)
    low, high = np.nanmin(ends, initial=0), np.nanmax(ends, initial=0)
    places = (100 * (ends - low) / (high - low or 1)).round(1).tolist()
    return [
        "" if np.isnan(value) else Bar(zero, value, None if np.isnan(lower) else (lower, upper))
        for zero, value, lower, upper in places
    ]
