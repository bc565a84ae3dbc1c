"""The form of each of a model's effects, in plain words."""

import math
from functools import partial

import numpy as np

from foldwise.columns.inputs import Input, LabelInput, NumberInput, held, shown
from foldwise.formatting import column_value, number
from foldwise.inference.importance import Inputs, Parts
from foldwise.model.schema import Shape, ShapeAxis
from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import NUMPY
from foldwise.views.curve_words import describe_curve
from foldwise.views.support import critical, is_clear, levels_differ, lone_slope
from foldwise.views.target_words import as_ratio

_POINTS = 25
_UNCHECKED = "has no interval, so its direction is not known"
_UNSURE_PAIR = "each changes the other's effect"
_RARE = 0.01  # a level with a smaller share of the rows is not named, if two others can be


def describe_form(parts: Parts, inputs: Inputs) -> str:
    """With several classes, for the one whose log odds the effect moves most."""
    entry = parts.model.inputs[inputs[0]]
    if len(inputs) > 1:
        if inputs not in parts.shapes:
            return "an interaction, as the formula gives it"
        margin, words = _pair(parts, parts.shapes[inputs])
    elif isinstance(entry, LabelInput):
        margin, words = _label(parts, inputs[0], entry)
    else:
        margin, words = _number(parts, inputs[0], entry)
    classes = parts.model.target.classes
    return f"for '{classes[margin + 1]}': {words}" if classes[2:] else words


def describe_effect(parts: Parts, inputs: Inputs) -> str:
    """The form of a number or a pair, as a sentence. For a model with one margin."""
    form, target = describe_form(parts, inputs), parts.model.target
    if inputs[1:]:
        return f"{form[0].upper()}{form[1:]}."
    scale = " on the log odds" if target.classes else f" on {target.name}" * bool(target.transform)
    if target.link:
        scale = f" on the {target.link} scale"
    if (family := parts.model.family).multiplies:  # its words hold on the scale of the link
        is_log = family.link.name == "log"
        scale = f" on the log {'scale' if is_log else 'odds'}"
        scale = " on the odds" * (not is_log) if form.startswith("straight") else scale
        form = form.replace("straight, ", "is ", 1)
    verb = "is " * form.startswith("straight")
    return f"The effect of '{parts.name(inputs)}'{scale} {verb}{form}."


def written(entry: NumberInput, value: float, width: float) -> str:
    """A place on a number's axis, as exact as a stretch of this `width` deserves."""
    if entry.is_date and not entry.transforms:
        return shown(value, is_date=True)
    digits = 1 - math.floor(math.log10(min(width, 10 * abs(value)) or 1))
    return column_value(round(float(value), digits), 8)


def _signed(value: float) -> str:
    return "+" * (value > 0) + number(value, 3)


def _number(parts: Parts, position: int, entry: NumberInput) -> tuple[int, str]:
    multiplies = parts.model.family.multiplies
    if term := lone_slope(parts, (position,)):
        margin = int(np.argmax(np.abs(term.standardised)))
        slope, unit = term.coefficient[margin] or 0, "unit"
        if entry.is_date and not entry.transforms:
            is_long = np.ptp(entry.range or [0]) > 730
            slope, unit = (365.25 * slope, "year") if is_long else (slope, "day")
        step = f"× {as_ratio(slope)}" if multiplies else _signed(slope)
        words = f"straight, {step} per {unit}"
        if not is_clear(parts.model, term, margin):
            words = _UNCHECKED if term.std_error[margin] is None else "has no clear direction"
    else:
        curve = parts.shapes.get((position,))
        ends = entry.range or (entry.mean - entry.scale, entry.mean + entry.scale)
        x = np.array(curve.axes[0].knots) if curve else np.linspace(*ends, _POINTS)
        x = np.unique(held(NUMPY, x, entry.limits))
        z = parts.contribution((position,), {position: x})
        margin = int(np.argmax(z.std(axis=0)))
        reach = critical(parts.model) * np.linalg.norm(parts.noise(position, x)[:, margin], axis=1)
        words = describe_curve(x, z[:, margin], reach, partial(written, entry, width=np.ptp(x) / 2))
        words = words if reach.any() else _UNCHECKED
    if (gap := parts.term((position,), "missing", 0)) and is_clear(parts.model, gap, margin):
        change = gap.coefficient[margin] or 0
        does = f"multiplies by {as_ratio(change)}" if multiplies else f"adds {number(change, 3)}"
        words += f"; a missing value {does}"
    return margin, words


def _label(parts: Parts, position: int, entry: LabelInput) -> tuple[int, str]:
    shares = np.array(entry.shares)
    levels = np.flatnonzero(shares >= min(_RARE, np.sort(shares)[-10:][0]))
    z = parts.contribution((position,), {position: levels})
    margin = int(np.argmax(np.ptp(z, axis=0)))
    if not (differ := levels_differ(parts, position)):
        return margin, "has no intervals" if differ is None else "no level clearly differs"
    high, low = (entry.level_name(levels[pick(z[:, margin])]) for pick in (np.argmax, np.argmin))
    gap, multiplies = np.ptp(z[:, margin]), parts.model.family.multiplies
    apart = f"a ratio of {as_ratio(gap)}" if multiplies else f"{number(gap, 3)} apart"
    words = f"highest for '{high}', lowest for '{low}' ({apart})"
    return margin, words + ", rare levels aside" * (len(levels) < len(shares))


def _pair(parts: Parts, shape: Shape) -> tuple[int, str]:
    """A pair is what adding two effects cannot give, so it shows in differences of differences."""
    first, second = shape.axes
    values = np.array(shape.values)
    errors = parts.errors(shape)
    if second.knots and not first.knots:  # a number reads best as the subject
        first, second, values, errors = second, first, values.swapaxes(1, 2), errors.swapaxes(1, 2)
    rows, columns = (len(axis.knots or axis.levels) for axis in (first, second))
    kept = np.s_[:, : max(rows, 2), : max(columns, 2)]  # the places after those have no name
    values, errors = values[kept], errors[kept]
    joint = values - values.mean(axis=1, keepdims=True)
    joint -= joint.mean(axis=2, keepdims=True)
    margin = int(np.argmax(joint.std(axis=(1, 2))))
    if not errors.any():
        return margin, _UNSURE_PAIR
    grid, values, errors = joint[margin], values[margin], critical(parts.model) * errors[margin]
    one, other = (parts.model.inputs[axis.input] for axis in (first, second))
    if first.knots:
        across = _trend(len(grid))
        slopes, slack = across @ grid, np.linalg.norm(across[:, None] * errors, axis=0)
        if second.knots:
            down = _trend(len(slopes))
            twist = slopes @ down
            if twist**2 > np.square(grid).sum() / 2 and abs(twist) > np.linalg.norm(down * slack):
                where = "high" if twist > 0 else "low"
                return margin, f"a higher {one.name} adds more where {other.name} is {where}"
        else:
            most, least = int(np.argmax(slopes - slack)), int(np.argmin(slopes + slack))
            differs = slopes[most] - slopes[least] > np.hypot(slack[most], slack[least])
            if differs and np.square(slopes).sum() > np.square(grid).sum() / 2:
                more, less = (_level(other, second, place) for place in (most, least))
                return margin, f"a higher {one.name} adds more for {more} than for {less}"
    row, column = np.unravel_index(np.argmax(np.abs(values) - errors), grid.shape)
    if abs(values[row, column]) <= errors[row, column]:
        return margin, _UNSURE_PAIR
    verb = "raises" if values[row, column] > 0 else "lowers"
    places = _place(one, first, int(row)), _place(other, second, int(column))
    return margin, f"the pair {verb} the prediction most where {' and '.join(places)}"


def _trend(count: int) -> Array:
    """Weights of length 1 that rise evenly and add up to 0."""
    steps = np.linspace(-1, 1, count)
    return np.asarray(steps / np.linalg.norm(steps))


def _level(entry: Input, axis: ShapeAxis, place: int) -> str:
    assert isinstance(entry, LabelInput)
    return f"'{entry.level_name(axis.levels[place])}'" if axis.levels[place:] else "another level"


def _place(entry: Input, axis: ShapeAxis, place: int) -> str:
    if isinstance(entry, LabelInput):
        return f"{entry.name} is {_level(entry, axis, place)}"
    return f"{entry.name} is near {written(entry, axis.knots[place], np.ptp(axis.knots) / 2)}"
