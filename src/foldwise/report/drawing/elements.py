"""What a page is made of, beside charts. templates/elements.html draws each class."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, zip_longest

import numpy as np
from numpy.typing import ArrayLike

from foldwise.messages import worded
from foldwise.report.drawing.charts import Chart
from foldwise.report.drawing.lettering import LONGEST_UNBROKEN, text_width, wrapped_width

# In pixels, as the style sheets set them.
_CELL_FONT, _HEADING_FONT, _PADDING, _LEAST_BAR = 13.5, 12.5, 10, 90
_HALF_CARD, _PHONE_CARD = 460, 306
_LEAST_NAME, _MOST_NAME = 5, 12  # ems: between these, a name is given room to fit on two lines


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
    """A table whose first column names its rows. A bar stands beside its own figure.

    `style` may hold half (as wide as a chart), words, matrix, heat or folded (opens on a click).
    In less than its `least_width` its type shrinks a little, and then its rows are stacked: each
    has its name on one line, and its other cells below.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Entry]]
    caption: str = ""
    style: str = ""

    def text(self, cell: str) -> str:
        cell, most = worded(cell), 1000 if "words" in self.style else 150
        return cell if len(cell) <= most else cell[: most - 1] + "…"

    @cached_property
    def figure_column(self) -> int | None:
        """The column that the bars draw: the one after them, or before them if they are last."""
        for row in self.rows:
            for at, cell in enumerate(row):
                if isinstance(cell, Bar):
                    return at + 1 if row[at + 1 :] else at - 1
        return None

    @cached_property
    def _cell_widths(self) -> list[float]:
        columns = enumerate(zip(*self.rows, strict=True))
        return [max(self._width(cell, at) for cell in set(cells)) for at, cells in columns]

    def _width(self, cell: Entry, column: int) -> float:
        if isinstance(cell, Bar):
            return _LEAST_BAR
        text = cell.text if isinstance(cell, Shaded) else self.text(cell)
        width = text_width(text)
        if column == 0 or "words" in self.style:  # figures stay on one line, and words wrap
            longest = min(wrapped_width(text), LONGEST_UNBROKEN)
            width = max(longest, min(width, _LEAST_NAME), min(width / 2, _MOST_NAME))
        return _CELL_FONT * width

    @cached_property
    def _heading_widths(self) -> list[float]:
        return [_HEADING_FONT * wrapped_width(worded(name)) for name in self.header]

    @property
    def least_width(self) -> int:
        """In pixels, with every column side by side."""
        columns = zip_longest(self._cell_widths, self._heading_widths, fillvalue=0.0)
        return round(sum(max(widths) + _PADDING for widths in columns) - _PADDING)

    @property
    def widest_figure(self) -> int:
        """In pixels. A stacked matrix gives each of its cells this much."""
        return round(max(self._cell_widths[1:], default=0))

    @property
    def has_wide_headings(self) -> bool:
        """Whether a stacked matrix must turn its headings upright to fit a phone."""
        widths = self._heading_widths[1:]
        return max(widths, default=0) * len(widths) > _PHONE_CARD


Element = Prose | CodeCard | TableCard | Chart


@dataclass(frozen=True)
class Section:
    """A heading that the menu links to, and what stands under it."""

    anchor: str
    title: str
    elements: Iterable[Element]

    def laid_out(self) -> Iterator[tuple[Element, bool]]:
        """Each element, and whether it must fill its line: it has no neighbour, or is wide."""
        for is_half, group in groupby(self.elements, _is_half):
            run = list(group)
            for place, element in enumerate(run, 1):
                is_odd_one = place == len(run) and place % 2 == 1
                yield element, is_odd_one if is_half else isinstance(element, TableCard)


def _is_half(element: Element) -> bool:
    if isinstance(element, TableCard):
        return "half" in element.style and element.least_width <= _HALF_CARD
    return isinstance(element, Chart)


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
