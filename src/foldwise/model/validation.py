"""What a model file must satisfy beyond its types, so that using it raises no stray error."""

import math
from collections.abc import Callable, Iterable

import msgspec
from msgspec.structs import astuple

from foldwise.columns.derived.expressions import MOST_DERIVED, find_fault
from foldwise.columns.inputs import Factor, Interaction, LabelInput, NumberInput, TextInput
from foldwise.design.bases import BASES
from foldwise.families import family_of
from foldwise.limits import MAX_TERMS
from foldwise.messages import say
from foldwise.model.evaluator import input_kinds, level_combinations
from foldwise.model.schema import FORMAT_VERSION, ModelData, Shape, ShapeAxis, Term


def _require(holds: object, what: str) -> None:
    if not holds:
        raise msgspec.ValidationError(what)


def validate(model: ModelData) -> None:
    """Raises `msgspec.ValidationError`, as a wrong type does."""
    _require(model.format_version == FORMAT_VERSION, say("unknown format version"))
    _require(model.rows > 0, say("no rows"))
    _validate_target(model)
    _validate_inputs(model)
    _validate_effects_and_offsets(model)
    if free := model.unshrunk:
        _require(
            len(free.weights) == len(free.coefficients) == len(model.terms),
            say("wrong unshrunk terms"),
        )
    for own in (model, model.without_shrinkage())[: 1 + bool(free)]:
        _validate_terms(own)
        for shape in own.shapes:
            _validate_shape(own, shape)
            _validate_bands(own, shape)
    is_plain = model.margins == 1 and not any(t.factors and any(t.weight) for t in model.terms)
    _require(is_plain or not model.is_banded, say("a banded model has terms"))
    _validate_summaries(model.without_shrinkage())
    _validate_derived(model)


def _validate_target(model: ModelData) -> None:
    target, classes = model.target, model.target.classes
    are_distinct = len(set(classes)) == len(classes) >= 2
    _require(
        not classes or (are_distinct and model.task in ("logistic", "ordinal")),
        say("wrong classes"),
    )
    for cutpoints in [target.cutpoints, *([model.unshrunk.cutpoints] if model.unshrunk else [])]:
        count = max(len(classes) - 1, 2) if model.task == "ordinal" else 0
        sound = len(cutpoints) == count and list(cutpoints) == sorted(set(cutpoints))
        _require(sound and len(classes) > count - (not count), say("wrong cutpoints"))
    errors, theta = model.inference.cutpoint_errors, model.inference.theta
    _require(len(errors) in (0, len(target.cutpoints)), say("wrong cutpoints"))
    _require((theta or 0) > 0 if model.task == "negbin" else theta is None, say("wrong theta"))
    level = target.quantile
    _require(
        0 < (level or 0) < 1 if model.task == "quantile" else level is None, say("wrong quantile")
    )
    _require(classes or target.kind == "number" or model.task == "linear", say("wrong classes"))
    _require(target.kind != "number" or _all_read(float, classes), say("wrong classes"))
    _require((target.power is None) != (model.task == "tweedie"), say("wrong power"))
    _require(target.power is None or 1 < target.power < 2, say("wrong power"))
    _require(not target.transform or model.task in ("linear", "quantile"), say("wrong transform"))
    suited = family_of(model.task, len(classes), power=target.power).other_links
    is_suited = target.link in [link.name for link in suited] and not target.transform
    _require(target.link is None or is_suited, say("wrong link"))
    is_searched = model.task == "linear" and target.link and (target.ceiling or 0) > 0
    _require(target.ceiling is None or is_searched, say("wrong link"))
    is_plain = model.task == "linear" and not target.transform
    _require(is_plain or not target.never_negative, say("wrong floor"))
    is_share = model.task == "logistic" and not classes
    _require(target.trials is None or (target.trials and is_share), say("wrong trials"))
    _require(
        target.positive in (classes if len(classes) == 2 else [None]), say("wrong positive class")
    )
    _require(0 <= target.threshold <= 1, say("the threshold is no probability"))
    _require(len(model.baseline) == max(1, len(classes)), say("wrong baseline"))


def _validate_inputs(model: ModelData) -> None:
    labels = {entry.column for entry in model.inputs if isinstance(entry, LabelInput)}
    for entry in (*model.inputs, *model.inference.noise_inputs):
        if isinstance(entry, LabelInput):
            sound = len(entry.levels) == len(entry.shares) and abs(sum(entry.shares) - 1) < 1e-6
            _require(sound, say("wrong shares for {name}", name=entry.name))
            sound = all(_has_levels(model, interaction) for interaction in entry.interactions)
            _require(sound, say("wrong interactions for {name}", name=entry.name))
        elif isinstance(entry, TextInput):
            sizes = {
                len(set(entry.words)),
                *map(len, (entry.words, entry.rarities, *entry.weights)),
            }
            sound = len(sizes) == 1 and len(entry.weights) == len(entry.means) == model.margins
            sound = sound and min(entry.rarities, default=1) > 0 and entry in model.features
            _require(sound, say("wrong words for {name}", name=entry.name))
        else:
            _require(
                entry.column not in labels,
                say("{name} is both a number and a label", name=entry.column),
            )
            knots = list(entry.knots)
            sound = entry.scale > 0 and knots == sorted(set(knots)) and len(knots) != 1
            sound = sound and (entry.period is None or entry.period > 0)
            _require(sound, say("wrong input {name}", name=entry.name))
            for ends in (entry.limits, entry.range or ()):
                given = [end for end in ends if end is not None]
                _require(
                    given == sorted(given), say("wrong limits or range for {name}", name=entry.name)
                )


def _validate_effects_and_offsets(model: ModelData) -> None:
    """Their inputs end the list, in this order."""
    first = len(model.inputs) - len(model.fixed_effects) - len(model.offsets)
    _require(
        first >= 0, say("wrong fixed effects") if model.fixed_effects else say("wrong offsets")
    )
    for position, own in enumerate(model.fixed_effects, first):
        label = model.inputs[position]
        sound = isinstance(label, LabelInput) and len(label.levels) == len(own.effects)
        sound &= own.input == position and model.margins == 1
        _require(sound, say("wrong fixed effects"))
    for position, offset in enumerate(model.offsets, first + len(model.fixed_effects)):
        sound = offset.input == position and isinstance(model.inputs[position], NumberInput)
        _require(sound and model.margins == 1, say("wrong offsets"))


def _validate_terms(model: ModelData) -> None:
    _require(model.terms, say("no terms"))
    for term in model.terms:
        fault = _term_fault(model, term)
        _require(not fault, fault)
    directed = [*model.increasing, *model.decreasing]
    numbers = {entry.column for entry in model.features if isinstance(entry, NumberInput)}
    numbers.update(name for own in model.derived for name in own.expression.sources)
    sound = len(numbers.intersection(directed)) == len(directed) and model.margins == 1
    _require(sound or not directed, say("wrong increasing or decreasing columns"))
    _require(level_combinations(model) <= 2 * MAX_TERMS, say("too many combinations of levels"))


def _term_fault(model: ModelData, term: Term) -> str:
    """A message is made only for a fault, as a long label has a term for every level."""
    sizes = map(len, [term.weight, term.coefficient, term.std_error, term.standardised])
    if set(sizes) != {model.margins}:
        return say("wrong number of values for {name}", name=term.name)
    if not all(_fits(model, factor) for factor in term.factors):
        return say("wrong factor in {name}", name=term.name)
    if term.at_bound and any(term.weight):
        return say("{name} is not at its bound", name=term.name)
    return ""


def _validate_summaries(model: ModelData) -> None:
    root = model.inference.covariance_root
    count = (len(model.terms) + sum(len(shape.basis) for shape in model.shapes)) * model.margins
    count += len(model.target.cutpoints)
    _require(not root or (len(root) == count >= max(map(len, root)) > 0), say("wrong covariance"))
    inputs = (*model.inputs, *model.inference.noise_inputs)
    for noise in model.inference.noise_factors:
        _require(0 <= noise.input < len(inputs), say("wrong factors of the noise"))
        entry = inputs[noise.input]
        sound = noise.edges is not None and not isinstance(entry, TextInput)
        if isinstance(entry, LabelInput):
            sound = noise.edges is None and len(noise.factors) == len(entry.levels) + 1
        _require(sound, say("wrong factors of the noise for {name}", name=entry.name))
    least = min(model.inference.unseen_variances.values(), default=0)
    _require(least >= 0, say("a negative variance of unseen levels"))
    for effect in model.importance:
        sound = all(0 <= position < len(model.inputs) for position in effect.inputs)
        _require(effect.inputs and sound and effect.size >= 0, say("wrong importance"))
    if reference := model.reference:
        classes = model.target.classes
        sound = len(reference.predictions) == (len(classes) if classes[2:] else 1)
        sound = sound and all(len(means) == model.margins for means in reference.averages.values())
        _require(sound and reference.sampled > 0 and reference.rows >= 0, say("wrong reference"))


def _validate_derived(model: ModelData) -> None:
    derived = {own.name: own for own in model.derived}
    _require(len(derived) == len(model.derived) <= MOST_DERIVED, say("wrong derived columns"))
    kinds = input_kinds(model)
    for name, own in derived.items():
        expression = own.expression
        _require(
            not (fault := find_fault(expression)), say("in {name}: {fault}", name=name, fault=fault)
        )
        _require(
            derived.keys().isdisjoint(expression.sources),
            say("{name} reads a derived column", name=name),
        )
        _require(
            all(part.operation != "text" for part in expression.parts()),
            say("text in {name}", name=name),
        )
        sound = expression.is_truth or own.kind != "boolean"
        _require(
            sound and kinds.get(name, own.kind) == own.kind, say("wrong kind of {name}", name=name)
        )
    for entry in model.inputs:
        if isinstance(entry, LabelInput) and entry.column in derived:
            levels = (level for level in entry.levels if level is not None)
            sound = _all_read(derived[entry.column].value_of, levels)
            _require(sound, say("wrong levels for {name}", name=entry.name))


def _validate_bands(model: ModelData, shape: Shape) -> None:
    counts = []
    for axis in shape.axes:
        counts.append(max(axis.bands, default=-1) + 1)
        sound = set(axis.bands) == set(range(counts[-1]))
        sound &= len(axis.bands) == (len(axis.levels) or axis.size) * model.is_banded
        if model.is_banded and axis.knots:
            ranges = counts[-1] - len(axis.apart)
            steps = [min((at + 1) // 2, ranges - 1) for at in range(len(axis.knots))]
            sound &= list(axis.bands) == [*steps, *range(ranges, counts[-1])]
        _require(sound, say("wrong bands in {name}", name=shape.name))
    sizes = set(map(len, astuple(shape.totals))) if shape.totals else set()
    _require(sizes <= {math.prod(counts)}, say("wrong totals in {name}", name=shape.name))


def _validate_shape(model: ModelData, shape: Shape) -> None:
    inputs = {axis.input for axis in shape.axes}
    sound = len(inputs) == len(shape.axes) in (1, 2) and inputs <= set(range(len(model.inputs)))
    _require(sound, say("wrong inputs in {name}", name=shape.name))
    for axis in shape.axes:
        _validate_axis(model, axis, shape.name)
    *_, rows, columns = 1, *(axis.size for axis in shape.axes)
    whole = all(len(grid) == rows and set(map(len, grid)) == {columns} for grid in shape.values)
    _require(
        whole and len(shape.values) == model.margins,
        say("wrong number of values in {name}", name=shape.name),
    )
    _require(
        set(map(len, shape.basis)) <= {rows * columns},
        say("wrong basis in {name}", name=shape.name),
    )


def _validate_axis(model: ModelData, axis: ShapeAxis, name: str) -> None:
    entry, knots = model.inputs[axis.input], list(axis.knots)
    if isinstance(entry, NumberInput):
        _require(
            not axis.levels,
            say("levels for the number {name} in {shape}", name=entry.name, shape=name),
        )
        rising = len(knots) >= 2 and knots == sorted(set(knots))
        _require(
            rising and math.isfinite(knots[-1] - knots[0]), say("wrong knots in {name}", name=name)
        )
    elif isinstance(entry, TextInput):
        _require(False, say("the text {name} in {shape}", name=entry.name, shape=name))
    else:
        _require(
            not (knots or axis.apart),
            say("knots for the label {name} in {shape}", name=entry.name, shape=name),
        )
        known = set(axis.levels) & set(range(len(entry.levels)))
        _require(len(known) == len(axis.levels), say("wrong levels in {name}", name=name))


def _has_levels(model: ModelData, interaction: Interaction) -> bool:
    inputs = interaction.inputs
    return bool(inputs and interaction.absent) and all(
        len(levels) == len(inputs)
        and all(
            _fits(model, Factor(position, "level", level))
            for position, level in zip(inputs, levels, strict=True)
        )
        for levels in interaction.absent
    )


def _fits(model: ModelData, factor: Factor) -> bool:
    if not 0 <= factor.input < len(model.inputs):
        return False
    entry = model.inputs[factor.input]
    if isinstance(entry, TextInput):
        return False
    if not isinstance(entry, NumberInput):
        return factor.kind == "level" and 0 <= factor.index < len(entry.levels)
    return factor.kind in BASES and factor.index in BASES[factor.kind].indices(entry)


def _all_read(read: Callable[[str], float], texts: Iterable[str]) -> bool:
    """Whether each one gives a finite number."""
    try:
        return all(map(math.isfinite, map(read, texts)))
    except ValueError:
        return False
