"""The form of each of a model's effects, in plain words."""

from functools import partial

import numpy as np

from foldwise.columns.inputs import Input, LabelInput, NumberInput, TextInput, held
from foldwise.formatting import number
from foldwise.inference.importance import Inputs, Parts, UsedRows
from foldwise.messages import joined, say
from foldwise.model.schema import Shape, ShapeAxis
from foldwise.notes import listed
from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import NUMPY
from foldwise.views.band_words import describe_bands
from foldwise.views.calendar_words import describe_cycle
from foldwise.views.codes import codes_of
from foldwise.views.curve_words import NO_DIRECTION, describe_curve
from foldwise.views.pair_cells import PairCells, written
from foldwise.views.support import critical, is_clear, levels_differ, lone_slope
from foldwise.views.target_words import as_ratio

_POINTS = 25
_UNCHECKED = say("has no interval, so its direction is not known")
_UNSURE_PAIR = say("each changes the other's effect")
_RARE = 0.01  # a level with a smaller share of the rows is not named, if two others can be
_RARELY = 0.1  # if the other levels give less of a label's variance, the rare ones are its story


def describe_form(parts: Parts, inputs: Inputs, sample: UsedRows | None = None) -> str:
    """With several classes, for the one whose log odds the effect moves most.

    Only a `sample` shows where a pair's rows lie, so without one no place is named.
    """
    entry = parts.model.inputs[inputs[0]]
    if parts.model.is_banded and inputs in parts.shapes:
        return describe_bands(parts.model, parts.shapes[inputs])
    if len(inputs) > 1:
        if inputs not in parts.shapes:
            return say("an interaction, as the formula gives it")
        margin, words = _pair(parts, parts.shapes[inputs])
        if sample and _is_shown(parts, parts.shapes[inputs]):
            cells = PairCells(parts, inputs, sample)
            gaps = np.isnan(cells.means)
            if not gaps.all() and (gaps.any() or words is _UNSURE_PAIR):  # a trend needs every cell
                margin, words = cells.margin, cells.describe()
    elif isinstance(entry, TextInput):
        margin, words = _text(parts, inputs[0])
    elif isinstance(entry, LabelInput):
        margin, words = _label(parts, inputs[0], entry)
    elif len(codes := codes_of(parts, inputs[0])):
        margin, words = _codes(parts, inputs[0], codes)
    else:
        margin, words = _number(parts, inputs[0], entry)
    classes = parts.model.target.classes
    if parts.model.margins > 1:
        label, first = classes[margin + 1], classes[0]
        return say("for '{label}' against '{first}': {form}", label=label, first=first, form=words)
    return words


def describe_effect(parts: Parts, inputs: Inputs, sample: UsedRows | None = None) -> str:
    """The form as a sentence. Its words hold on the scale of the link."""
    model, target = parts.model, parts.model.target
    told = {"name": parts.name(inputs), "form": describe_form(parts, inputs, sample)}
    if model.family.link.name == "log":
        return say("The effect of '{name}', on the log scale: {form}.", **told)
    if target.link:
        return say("The effect of '{name}', on the {link} scale: {form}.", link=target.link, **told)
    if target.classes or model.family.multiplies:
        return say("The effect of '{name}', on the log odds: {form}.", **told)
    if target.transform:
        return say("The effect of '{name}', on {scale}: {form}.", scale=target.name, **told)
    return say("The effect of '{name}': {form}.", **told)


def _unclear(parts: Parts, words: str) -> str:
    """Where classes are separated, even a strong effect has a vast interval."""
    if parts.model.target.classes and any(c.code == "separation" for c in parts.model.cautions):
        return say("not pinned down, as the classes are separated")
    return words


def _signed(value: float) -> str:
    return "+" * (value > 0) + number(value, 3)


def _number(parts: Parts, position: int, entry: NumberInput) -> tuple[int, str]:
    multiplies = parts.model.family.multiplies
    if term := lone_slope(parts, (position,)):
        margin = int(np.argmax(np.abs(term.standardised)))
        slope, unit = term.coefficient[margin] or 0, say("unit")
        if entry.is_date and not entry.transforms:
            is_long = np.ptp(entry.range or [0]) > 730
            slope, unit = (365.25 * slope, say("year")) if is_long else (slope, say("day"))
        step = f"× {as_ratio(slope)}" if multiplies else _signed(slope)
        words: str = say("straight, {step} per {unit}", step=step, unit=unit)
        if not is_clear(parts.model, term, margin):
            words = _UNCHECKED if term.std_error[margin] is None else _unclear(parts, NO_DIRECTION)
    else:
        curve = parts.shapes.get((position,))
        ends = entry.range or (entry.mean - entry.scale, entry.mean + entry.scale)
        x = np.array(curve.axes[0].knots) if curve else np.linspace(*ends, _POINTS)
        x = np.unique(held(NUMPY, x, entry.limits))
        z = parts.contribution((position,), {position: x})
        margin = int(np.argmax(z.std(axis=0)))
        reach = critical(parts.model) * np.linalg.norm(parts.noise(position, x)[:, margin], axis=1)
        words = describe_curve(x, z[:, margin], reach, partial(written, entry, width=np.ptp(x) / 2))
        words = describe_cycle(entry, x, z[:, margin], reach) if entry.period else words
        words = words if reach.any() else _UNCHECKED
    if (gap := parts.term((position,), "missing", 0)) and is_clear(parts.model, gap, margin):
        change = gap.coefficient[margin] or 0
        does = say("a missing value adds {change}", change=number(change, 3))
        if multiplies:
            does = say("a missing value multiplies by {ratio}", ratio=as_ratio(change))
        words = joined([words, does], "; ")
    return margin, words


def _codes(parts: Parts, position: int, codes: Array) -> tuple[int, str]:
    z = parts.contribution((position,), {position: codes})
    margin = int(np.argmax(z.std(axis=0)))
    return margin, say(
        "differs from value to value, as codes do: highest for {high:.0f}, lowest for {low:.0f}",
        high=codes[z[:, margin].argmax()],
        low=codes[z[:, margin].argmin()],
    )


def _text(parts: Parts, position: int) -> tuple[int, str]:
    text = parts.evaluator.texts[position]
    high, low = ([text.entry.words[at] for at in text.strongest(way, 4)] for way in (1, -1))
    higher = say("higher with {words}", words=listed(high)) if high else ""
    lower = say("lower with {words}", words=listed(low)) if low else ""
    return text.margin, joined([higher, lower], "; ")


def common_levels(entry: LabelInput) -> Array:
    """Those that may be named as the highest or the lowest."""
    return np.flatnonzero(np.array(entry.shares) >= min(_RARE, sorted(entry.shares)[-2:][0]))


def _label(parts: Parts, position: int, entry: LabelInput) -> tuple[int, str]:
    levels, shares = common_levels(entry), np.array(entry.shares)
    every = parts.contribution((position,), {position: np.arange(len(shares))})
    z, spread = every[levels], shares[:, None] * np.square(every - shares @ every)
    margin = int(np.argmax(np.ptp(z, axis=0)))
    if not (differ := levels_differ(parts, position)):
        unclear = _unclear(parts, say("no level clearly differs"))
        return margin, say("has no intervals") if differ is None else unclear
    if spread[levels, margin].sum() < _RARELY * spread[:, margin].sum():
        level = entry.level_name(int(np.argmax(spread[:, margin])))
        return margin, say("comes from rare levels, above all '{level}'", level=level)
    high, low = (entry.level_name(levels[pick(z[:, margin])]) for pick in (np.argmax, np.argmin))
    gap, multiplies = np.ptp(z[:, margin]), parts.model.family.multiplies
    apart = say("{gap} apart", gap=number(gap, 3))
    if multiplies:
        apart = say("a ratio of {ratio}", ratio=as_ratio(gap))
    words = say("highest for '{high}', lowest for '{low}' ({gap})", high=high, low=low, gap=apart)
    rare = say("rare levels aside") if len(levels) < len(entry.levels) else ""
    return margin, joined([words, rare], ", ")


def _is_shown(parts: Parts, shape: Shape) -> bool:
    """Whether it is clearly not 0 somewhere."""
    errors = critical(parts.model) * parts.errors(shape)
    return bool(errors.any() and (np.abs(shape.values) > errors).any())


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
    grid, errors = joint[margin], critical(parts.model) * errors[margin]
    one, other = (parts.model.inputs[axis.input] for axis in (first, second))
    if any(len(codes_of(parts, axis.input)) for axis in shape.axes):  # no code is higher
        return margin, _UNSURE_PAIR
    if first.knots and not any(isinstance(e, NumberInput) and e.period for e in (one, other)):
        across = _trend(len(grid))
        slopes, slack = across @ grid, np.linalg.norm(across[:, None] * errors, axis=0)
        if second.knots:
            down = _trend(len(slopes))
            twist = slopes @ down
            if twist**2 > np.square(grid).sum() / 2 and abs(twist) > np.linalg.norm(down * slack):
                names = {"one": one.name, "other": other.name}
                if twist > 0:
                    return margin, say("a higher {one} adds more where {other} is high", **names)
                return margin, say("a higher {one} adds more where {other} is low", **names)
        else:
            most, least = int(np.argmax(slopes - slack)), int(np.argmin(slopes + slack))
            differs = slopes[most] - slopes[least] > np.hypot(slack[most], slack[least])
            if differs and np.square(slopes).sum() > np.square(grid).sum() / 2:
                more, less = (_level(other, second, place) for place in (most, least))
                return margin, say(
                    "a higher {one} adds more for {more} than for {less}",
                    one=one.name,
                    more=more,
                    less=less,
                )
    return margin, _UNSURE_PAIR


def _trend(count: int) -> Array:
    """Weights of length 1 that rise evenly and add up to 0."""
    steps = np.linspace(-1, 1, count)
    return np.asarray(steps / np.linalg.norm(steps))


def _level(entry: Input, axis: ShapeAxis, place: int) -> str:
    assert isinstance(entry, LabelInput)
    if not axis.levels[place:]:
        return say("another level")
    return listed([entry.level_name(axis.levels[place])])
