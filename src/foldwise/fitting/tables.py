"""From a fit's parameters to what a model file holds: straight terms, and a table for each shape.

Effects are identified on the way, and their sum does not change. A pair hands its columns all that
they can say alone (functional ANOVA), and a curve hands its trend to its number's own coefficient.
Each step is linear, so it serves the parameters and the root of their covariance alike.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from foldwise.columns.inputs import Limits
from foldwise.design.layout import Layout
from foldwise.engine.rows.blocks import Block
from foldwise.fitting.catalogue import Catalogue
from foldwise.fitting.columns import as_matrix
from foldwise.fitting.fit import Fit
from foldwise.numerics.arrays import Array
from foldwise.numerics.interpolation import interpolate, locate
from foldwise.terms.axis import Axis
from foldwise.terms.codes import CodeAxis
from foldwise.terms.levels import FixedEffect, Levels, RandomIntercept
from foldwise.terms.readings import Readings, within
from foldwise.terms.smooth import Smooth, corners
from foldwise.terms.straight import Straight
from foldwise.terms.words import Words

_WORTH_A_CURVE = 0.05  # of a pair's spread: a smaller part stays in it, if its number is straight
_DAMPING = 1e-5  # keeps two columns that nearly agree from taking large parts that cancel
_SPARSE = 0.1  # of the range: a last segment that is longer has too few rows to show a trend
_OUTERMOST = 0.1  # the share of the rows on which the slope at a curve's end is measured


@dataclass
class Shape:
    axes: tuple[Axis, ...]
    values: Array  # (places..., any)


@dataclass
class Tables:
    """Each array has a last axis for the outputs, or for anything else that is linear in them."""

    layout: Layout
    straight: Array  # for each of the design's standardised terms
    shapes: dict[tuple[int, ...], Shape] = field(default_factory=dict)
    fixed_effects: Array | None = None  # for each absorbed level
    limits: dict[int, Limits] = field(default_factory=dict)
    words: dict[Words, tuple[Array, Array]] = field(default_factory=dict)  # weights, and their mean

    def __call__(self, block: Block) -> Block:
        """The block, with all but the straight terms in its offset."""
        block = within(block, self.layout, self.limits)
        readings = Readings(block, self.layout)
        parts = [
            interpolate(shape.values, [axis.place(readings) for axis in shape.axes])
            for shape in self.shapes.values()
        ]
        if self.fixed_effects is not None and block.absorbed is not None:
            parts += [self.fixed_effects[codes] for codes in block.absorbed.T]
        parts += [term.values(readings) @ b - mean for term, (b, mean) in self.words.items()]
        parts += [] if block.offset is None else [block.offset]
        return block.with_offset(sum(parts[1:], parts[0]) if parts else None)


@dataclass(frozen=True)
class ByCell:
    """Gives each cell's blocks the tables of its own model, and leaves the other cells out."""

    tables: Mapping[int, Tables]

    def __call__(self, blocks: Iterable[Block]) -> Iterator[Block]:
        return (self.tables[block.cell](block) for block in blocks if block.cell in self.tables)


def tabulate(fit: Fit, vectors: Array) -> Tables:
    """`vectors` are (parameters, any), in the margin's own units."""
    spec, count = fit.spec, vectors.shape[1]
    tables = Tables(spec.layout, np.zeros((spec.layout.terms, count)))
    absorbed = sum(term.width for term in spec.long if isinstance(term, FixedEffect))
    tables.fixed_effects = np.zeros((absorbed, count)) if absorbed else None
    for term in spec.terms:
        own = vectors[span := spec.spans[term.key]]
        if isinstance(term, Straight | Levels):
            tables.straight[term.columns] += own[: len(term.columns)]
        if isinstance(term, Levels):  # unlike the design's, its columns were not centred
            tables.straight[0] += spec.fold_map.mean[term.columns] @ own
        if isinstance(term, Smooth):
            _add(tables, Shape(term.axes, (term.basis @ own).reshape(*term.shape, count)))
        if isinstance(term, Words):
            tables.words[term] = own, fit.rows.word_means(term) @ own
            tables.straight[0] += tables.words[term][1]
        if isinstance(term, RandomIntercept) and tables.fixed_effects is not None:
            tables.fixed_effects[term.span] = own
        elif isinstance(term, FixedEffect) and tables.fixed_effects is not None:
            weights = fit.information[0].diagonal[span]
            tables.straight[0] += (mean := weights @ own / weights.sum())
            tables.fixed_effects[term.span] = (own - mean) * (weights > 0)[:, None]
    return tables


def _add(tables: Tables, new: Shape) -> None:
    """To the shape of the same inputs. A number's codes have more knots than its curve."""
    inputs = tuple(axis.input for axis in new.axes)
    if (old := tables.shapes.get(inputs)) is not None:
        if isinstance(new.axes[0], CodeAxis):
            old, new = new, old
        new = _refined(new, old.axes[0]) if isinstance(old.axes[0], CodeAxis) else new
        new = Shape(old.axes, old.values + new.values)
    tables.shapes[inputs] = new


def _refined(curve: Shape, fine: Axis) -> Shape:
    knots = curve.axes[0].knots
    between = interpolate(curve.values, [locate(knots, fine.knots)])
    return Shape((fine,), np.concatenate([between, curve.values[len(knots) :]]))


def identify(tables: Tables, catalogue: Catalogue, outputs: int) -> None:
    """The first `outputs` of the last axis are the model itself."""
    for shape in [shape for shape in tables.shapes.values() if shape.axes[1:]]:
        _purify(tables, shape, catalogue, outputs)
    for shape in [shape for shape in tables.shapes.values() if not shape.axes[1:]]:
        [axis], values = shape.axes, shape.values
        _move_trend(tables, axis, values, catalogue)
        if None in axis.apart and (flag := catalogue.flags.get(axis.input)) is not None:
            level = values[-1] - axis.mass[:-1] @ values[:-1] / axis.mass[:-1].sum()
            _move_levels(tables, np.array([flag]), level[None], catalogue)
            values[-1] -= level
        tables.straight[0] += (mean := axis.mass @ values)
        values -= mean
        if len(axis.mass) == 2 and axis.input in catalogue.slopes:  # its slope has taken it all
            del tables.shapes[axis.input,]


def _move_levels(tables: Tables, columns: Array, values: Array, catalogue: Catalogue) -> None:
    """Add these multiples of some 0/1 columns."""
    tables.straight[columns] += values
    tables.straight[0] += catalogue.fold_map.mean[columns] @ values


def _move_trend(tables: Tables, axis: Axis, values: Array, catalogue: Catalogue) -> None:
    if axis.input in catalogue.slopes:
        line = axis.line
        slope = (axis.mass * line) @ values * (line[1] - line[0]) / np.diff(axis.knots[:2])
        _move_slope(tables, axis, values, catalogue, slope)


def _move_slope(
    tables: Tables, axis: Axis, values: Array, catalogue: Catalogue, slope: Array
) -> None:
    """From a curve to its number's own coefficient."""
    term, mean = catalogue.slopes[axis.input], catalogue.fold_map.means[axis.input]
    x = np.array([*axis.knots, *(mean if value is None else value for value in axis.apart)])
    values -= np.outer(x - mean, slope)
    tables.straight[term.columns] += slope / term.step


def _purify(tables: Tables, pair: Shape, catalogue: Catalogue, outputs: int) -> None:
    """Regress the pair on its columns' own functions, over a sample of the rows."""
    sample, sizes = catalogue.table.sample, pair.values.shape[:-1]
    x = as_matrix(corners(pair.axes, sample), math.prod(sizes))
    products = (x.T @ (x * (sample.block.w / sample.block.w.sum())[:, None])).toarray()
    flat = pair.values.reshape(len(products), -1)
    places = np.indices(sizes).reshape(len(sizes), -1)
    labels = [at for at, axis in enumerate(pair.axes) if not len(axis.knots)]
    # An unseen level keeps its zeros.
    is_seen = np.all([places[at] < sizes[at] - 1 for at in labels], axis=0, keepdims=True).ravel()
    # Moving part of a monotone number's pair could turn its effect for an unseen level around.
    functions = {
        at: np.eye(sizes[at]) if at in labels else axis.modes
        for at, axis in enumerate(pair.axes)
        if catalogue.can_take(axis.input) and not catalogue.is_directed(axis.input)
    }

    def regressed() -> tuple[Array, list[Array]]:
        each = [own[places[at]] for at, own in functions.items()]
        columns = np.hstack([np.ones((len(flat), 1)), *each]) * is_seen.reshape(-1, 1)
        gram = columns.T @ products @ columns
        damping = _DAMPING * gram.diagonal() * (np.arange(len(gram)) > 0) + 1e-14
        # Without a number's smooth prior, chance in where rows lie would make a jagged curve.
        priors = (
            np.full(sizes[at], np.inf) if at in labels else pair.axes[at].spectra[-1]
            for at in functions
        )
        damping += 1 / (len(sample) * np.concatenate([[np.inf], *priors]))
        found = np.linalg.solve(gram + np.diag(damping), columns.T @ products @ flat)
        parts = np.split(found, np.cumsum([1, *(own.shape[1] for own in each)])[:-1])
        return flat - columns @ found, parts

    rest, parts = regressed()
    spread, taken = np.vdot(products @ rest[:, :outputs], rest[:, :outputs]), len(functions)
    for at, part in zip(list(functions), parts[1:], strict=True):
        axis, own = pair.axes[at], functions[at] @ part[:, :outputs]
        size = axis.mass @ np.square(own - axis.mass @ own).sum(axis=1)
        is_straight = at not in labels and (axis.input,) not in tables.shapes
        if is_straight and size <= _WORTH_A_CURVE**2 * spread:
            del functions[at]
    rest, parts = regressed() if len(functions) < taken else (rest, parts)
    pair.values = rest.reshape(pair.values.shape)
    tables.straight[0] += parts[0][0]
    for (at, own), part in zip(functions.items(), parts[1:], strict=True):
        axis, values = pair.axes[at], own @ part
        if at in labels:
            columns, levels = catalogue.levels[axis.input]
            by_level = values[axis.place_of_level]
            lacking = np.setdiff1d(np.flatnonzero(axis.place_of_level < sizes[at] - 1), levels)
            baseline = by_level[lacking].sum(axis=0)
            _move_levels(tables, columns, by_level[levels] - baseline, catalogue)
            tables.straight[0] += baseline
            continue
        _add(tables, _refined(Shape((axis,), values), catalogue.curve_axis(axis.input)))


def level_ends(tables: Tables, catalogue: Catalogue, outputs: int) -> dict[int, Limits]:
    """Beyond its rows a curve's trend carries on, unless it has levelled off or the rows thin
    out."""
    limits: dict[int, Limits] = {}
    for (number, *others), shape in tables.shapes.items():
        if others or (term := catalogue.slopes.get(number)) is None or number in catalogue.trends:
            continue
        knots, mass = shape.axes[0].knots, shape.axes[0].mass[: len(shape.axes[0].knots)]
        slope, ends = tables.straight[term.columns[0], :outputs] * term.step, list[float | None]()
        codes = [value for value in shape.axes[0].apart if value is not None]
        hides_limit = False
        for way in (1, -1):
            x, values = knots[::way], shape.values[: len(knots), :outputs][::way]
            inner = max(1, int(np.searchsorted(mass[::way].cumsum() / mass.sum(), _OUTERMOST)))
            at_end = slope + (values[inner] - values[0]) / (x[inner] - x[0])
            has_code = any((code - x[0]) * way < 0 for code in codes)
            is_dense = abs(x[1] - x[0]) <= max(_SPARSE * np.ptp(x), 1.01 * np.abs(np.diff(x)).min())
            has_levelled = at_end @ slope <= slope @ slope / 2
            goes_on = is_dense and not has_levelled and not isinstance(shape.axes[0], CodeAxis)
            ends.append(None if has_code or goes_on else float(x[0]))
            hides_limit |= bool(has_code and has_levelled)
        if hides_limit:  # a limit would clip the code, so the curve takes the slope, and ends it
            whole = tables.straight[term.columns[0]] * term.step
            _move_slope(tables, shape.axes[0], shape.values, catalogue, -whole)
        if ends != [None, None]:
            limits[number] = ends[0], ends[1]
    return limits
