"""What a section of a page is made of, beside charts. templates/blocks.html draws each kind."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from foldwise.report.charts import Chart


@dataclass(frozen=True)
class Text:
    kind: ClassVar[str] = "text"
    words: str
    heading: str = ""


@dataclass(frozen=True)
class Code:
    kind: ClassVar[str] = "code"
    title: str
    source: str


@dataclass(frozen=True)
class Bar:
    """A table cell that draws a value from zero, and its interval. Places are in percent."""

    kind: ClassVar[str] = "bar"
    zero: float
    value: float
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class Shaded:
    """A table cell that is darker for a larger share."""

    kind: ClassVar[str] = "shaded"
    text: str
    share: float
    colour: str


Cell = str | Bar | Shaded


@dataclass(frozen=True)
class Table:
    """`style` may hold half (as wide as a chart), words, matrix or folded (opens on a click)."""

    kind: ClassVar[str] = "table"
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    style: str = ""

    def draws_bars(self, column: int) -> bool:
        return any(isinstance(row[column], Bar) for row in self.rows)


Block = Text | Code | Table | Chart


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: Sequence[Block]

    def laid_out(self) -> Iterator[tuple[Block, bool]]:
        """Each block, and whether it is half-width with no neighbour, so should fill its line."""
        for is_half, group in groupby(self.blocks, _is_half):
            run = list(group)
            for place, block in enumerate(run, 1):
                yield block, is_half and place == len(run) and place % 2 == 1


def _is_half(block: Block) -> bool:
    return isinstance(block, Chart) or (isinstance(block, Table) and "half" in block.style)


def bars(values: ArrayLike, reach: ArrayLike = np.nan) -> list[Cell]:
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


def percent(share: float) -> str:
    """Never 0% or 100% for a share that is not quite either."""
    if np.isnan(share):
        return "–"
    if 0 < share < 0.1:
        return f"{100 * share:.2g}%" if share >= 1e-5 else "<0.001%"
    if 0.99 < share < 1:
        return f"{np.floor(1e4 * share) / 100:g}%"
    return f"{share:,.0%}"


def shown_of(shown: int, total: int, which: str) -> str:
    """A sentence for a list that was cut short; nothing for a whole one."""
    return f" Of {total:,}, these are the {shown:,} {which}." if shown < total else ""
