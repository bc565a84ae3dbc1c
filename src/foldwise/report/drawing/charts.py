"""Charts as inline SVG. The marks stretch with the page; the text is HTML and keeps its size."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from foldwise.messages import worded
from foldwise.numerics.arrays import Array
from foldwise.report.drawing.axes import Axis, Scale
from foldwise.report.drawing.lettering import text_width

COLOURS = ("blue", "orange", "green", "purple", "red", "brown")
Shape = Literal["line", "dots", "area", "sticks"]

_SIZE = 1000  # of the square that the marks are drawn in
_FAR = 1e4  # browsers fail to draw a line that ends much further outside the plot
_STICKS = 4
_DOT_LAYERS = 6  # dots of one path do not darken where they overlap


@dataclass(frozen=True)
class _Mark:
    shape: Shape
    x: Array
    y: Array
    style: str
    when: str


@dataclass(frozen=True)
class Drawing:
    """A chart with its scales settled, and its marks as SVG paths."""

    x: Scale
    y: Scale
    paths: list[tuple[str, str, str]]  # classes, path data, when

    @property
    def gutter(self) -> float:
        """Room for the vertical axis's labels, in ems."""
        return round(max([1.7, *(text_width(worded(label)) for _, label in self.y.ticks)]) + 0.6, 1)


@dataclass
class Chart:
    """A `style` is classes of charts.css, such as "blue dashed". A `name` joins the legend."""

    title: str
    x: Axis
    y: Axis
    caption: str = ""
    square: bool = False
    sides: tuple[str, ...] = ()  # words above the left and right ends of the plot
    legend: dict[str, str] = field(default_factory=dict)
    _marks: list[_Mark] = field(default_factory=list)
    _when: str = ""

    @contextmanager
    def frame(self, when: str) -> Iterator[None]:
        """What is drawn inside shows only at these positions of the controls: "rate=1 step>=4"."""
        self._when = when
        yield
        self._when = ""

    def line(self, x: ArrayLike, y: ArrayLike, style: str, name: str = "") -> None:
        self._add("line", x, y, style, name)

    def dots(self, x: ArrayLike, y: ArrayLike, style: str, name: str = "") -> None:
        self._add("dots", x, y, style, name)

    def area(self, x: ArrayLike, y: ArrayLike, style: str, name: str = "") -> None:
        self._add("area", x, y, style, name)

    def band(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, style: str) -> None:
        x, low, high = np.broadcast_arrays(x, low, high)
        self.area(np.r_[x, x[::-1]], np.r_[low, high[::-1]], style)

    def interval(
        self, x: Array, low: Array, high: Array, colour: str, *, place: int, lines: int
    ) -> None:
        """Around one of several `lines`. Bands would merge, so they take turns at a few sticks."""
        if lines == 1:
            self.band(x, low, high, colour)
            return
        turns = (np.arange(_STICKS) + 0.5 + 0.15 * (place - (lines - 1) / 2)) / _STICKS
        at = x[0] + turns * (x[-1] - x[0])
        self.sticks(at, np.interp(at, x, low), np.interp(at, x, high), f"{colour} thin")

    def sticks(
        self, x: ArrayLike, start: ArrayLike, end: ArrayLike, style: str, name: str = ""
    ) -> None:
        """An upright line at each x."""
        x, start, end = np.broadcast_arrays(x, start, end)
        self._add("sticks", np.repeat(x, 2), np.column_stack([start, end]), style, name)

    def level(self, y: float, style: str = "grey dashed", name: str = "") -> None:
        self.line([-np.inf, np.inf], y, style, name)

    def upright(self, x: float, style: str = "grey dashed", name: str = "") -> None:
        self.line(x, [-np.inf, np.inf], style, name)

    def _add(self, shape: Shape, x: ArrayLike, y: ArrayLike, style: str, name: str) -> None:
        x, y = np.broadcast_arrays(np.ravel(x).astype(float), np.ravel(y).astype(float))
        layers = _DOT_LAYERS if shape == "dots" and "faint" in style else 1
        self._marks += [
            _Mark(shape, x[first::layers], y[first::layers], style, self._when)
            for first in range(min(layers, len(x)))
        ]
        if name:
            self.legend.setdefault(name, f"{shape} {style}")

    def drawing(self) -> Drawing:
        x = self.x.scale([mark.x for mark in self._marks])
        y = self.y.scale([mark.y for mark in self._marks])
        paths = [(f"{m.shape} {m.style}", _path(m, x, y), m.when) for m in self._marks]
        return Drawing(x, y, [path for path in paths if path[1]])


def _path(mark: _Mark, x: Scale, y: Scale) -> str:
    shares = np.column_stack([x.share(mark.x), 1 - y.share(mark.y)])
    shares = np.nan_to_num(shares[~np.isnan(shares).any(axis=1)], posinf=1, neginf=0)
    places = (_SIZE * shares.clip(-_FAR, _FAR)).round(0 if mark.shape == "dots" else 1)
    points = [f"{across:.9g} {down:.9g}" for across, down in places.tolist()]
    if mark.shape == "dots":  # a very short line with round ends stays round when stretched
        return "".join(f"M{point}h.01" for point in points)
    if mark.shape == "sticks":
        return "".join(f"M{a}L{b}" for a, b in zip(points[::2], points[1::2], strict=False))
    return "M" + " ".join(points) if points else ""
