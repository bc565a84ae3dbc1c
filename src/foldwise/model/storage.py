"""Reading and writing model files."""

import json
import math
from pathlib import Path
from typing import TypeVar

import msgspec

from foldwise.columns.derived.expressions import MOST_DERIVED, find_fault
from foldwise.columns.inputs import Factor, Interaction, LabelInput, NumberInput
from foldwise.design.bases import BASES
from foldwise.errors import InputError
from foldwise.limits import MAX_TERMS
from foldwise.model import format_1
from foldwise.model.evaluator import axis_size, input_kinds, table_shapes
from foldwise.model.schema import FORMAT, FORMAT_VERSION, ModelData, Shape, ShapeAxis
from foldwise.system.files import PathLike

M = TypeVar("M", bound=ModelData)


class _Header(msgspec.Struct):
    format: object = None
    format_version: object = None


def to_json(model: ModelData) -> str:
    """Indented JSON with each input, term, axis and row of numbers on a line of its own."""

    def lay_out(value: object, indent: str) -> str:
        inner = indent + "  "
        if isinstance(value, dict) and value and (len(indent) < 4 or "axes" in value):
            lines = [f"{inner}{lay_out(k, inner)}: {lay_out(v, inner)}" for k, v in value.items()]
            return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
        if isinstance(value, tuple) and value and isinstance(value[0], dict | tuple):
            lines = [inner + lay_out(item, inner) for item in value]
            return "[\n" + ",\n".join(lines) + f"\n{indent}]"
        return json.dumps(value, ensure_ascii=False)

    return lay_out(msgspec.to_builtins(model), "") + "\n"


def read_model(path: PathLike, kind: type[M]) -> M:
    file = Path(path)
    if file.is_dir():
        file /= "model.json"
    try:
        content = file.read_bytes().removeprefix(b"\xef\xbb\xbf")
    except OSError as error:
        raise InputError(f"Cannot read the model {file}: {error.strerror}.") from error
    foreign = f"{file} is not a foldwise model. Name the model.json that `foldwise fit` wrote."
    if not content.lstrip().startswith(b"{"):
        raise InputError(foreign)
    try:
        header = msgspec.json.decode(content, type=_Header)
        if header.format != FORMAT:
            raise InputError(foreign)
        if isinstance(header.format_version, int) and header.format_version > FORMAT_VERSION:
            raise InputError(
                f"{file} was saved by a newer foldwise (format {header.format_version}; this one "
                f"reads up to {FORMAT_VERSION}). Upgrade foldwise."
            )
        if header.format_version == 1:
            model = msgspec.convert(format_1.upgrade(content), kind)
        else:
            model = msgspec.json.decode(content, type=kind)
        _validate(model)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(
            f"The model {file} is damaged or cut short ({error}). Copy it or fit it again."
        ) from error
    return model


def _require(holds: object, what: str) -> None:
    if not holds:
        raise msgspec.ValidationError(what)


def _validate(model: ModelData) -> None:
    """What the types alone do not ensure."""
    target, classes = model.target, model.target.classes
    _require(model.format_version == FORMAT_VERSION, "unknown format version")
    _require(not classes or (len(set(classes)) >= 2 and model.task == "logistic"), "wrong classes")
    _require(classes or target.kind == "number" or model.task == "linear", "wrong classes")
    _require((target.power is None) != (model.task == "tweedie"), "wrong power")
    _require(target.power is None or 1 < target.power < 2, "wrong power")
    _require(not target.transform or model.task == "linear", "wrong transform")
    is_linked = model.task == "linear" and not target.transform and (target.ceiling or 0) > 0
    _require(is_linked if target.link else target.ceiling is None, "wrong link")
    _require(not target.trials or (model.task == "logistic" and not classes), "wrong trials")
    for position, own in enumerate(model.fixed_effects, len(model.features)):
        label = model.inputs[position] if own.input == position >= 0 else None
        sound = isinstance(label, LabelInput) and len(label.levels) == len(own.effects)
        _require(sound and model.task == "linear", "wrong fixed effects")
    known = list(range(len(model.features) + len(model.fixed_effects), len(model.inputs)))
    sound = [offset.input for offset in model.offsets] == known and model.margins == 1
    sound = sound and all(isinstance(model.inputs[position], NumberInput) for position in known)
    _require(sound or not model.offsets, "wrong offsets")
    _require(target.positive in (classes if len(classes) == 2 else [None]), "wrong positive class")
    _require(0 <= target.threshold <= 1, "the threshold is no probability")
    _require(len(model.baseline) == max(1, len(classes)), "wrong baseline")
    _require(model.terms, "no terms")
    for entry in model.inputs:
        if isinstance(entry, LabelInput):
            _require(len(entry.levels) == len(entry.shares), f"wrong shares for {entry.name}")
            _require(abs(sum(entry.shares) - 1) < 1e-6, f"wrong shares for {entry.name}")
            sound = all(_has_levels(model, interaction) for interaction in entry.interactions)
            _require(sound, f"wrong interactions for {entry.name}")
        else:
            knots = list(entry.knots)
            _require(entry.scale > 0 and knots == sorted(set(knots)), f"wrong input {entry.name}")
            for ends in (entry.limits, entry.range or ()):
                given = [end for end in ends if end is not None]
                _require(given == sorted(given), f"wrong limits or range for {entry.name}")
    for term in model.terms:
        sizes = map(len, [term.weight, term.coefficient, term.std_error, term.standardised])
        _require(set(sizes) == {model.margins}, f"wrong number of values for {term.name}")
        _require(all(_fits(model, f) for f in term.factors), f"wrong factor in {term.name}")
        _require(not (term.at_bound and any(term.weight)), f"{term.name} is not at its bound")
    directed = [*model.increasing, *model.decreasing]
    numbers = {entry.column for entry in model.features if isinstance(entry, NumberInput)}
    sound = len(numbers.intersection(directed)) == len(directed) and model.margins == 1
    _require(sound or not directed, "wrong increasing or decreasing columns")
    _require(sum(table_shapes(model)) <= 2 * MAX_TERMS, "too many combinations of levels")
    root = model.inference.covariance_root
    lengths = list(range(1, len(model.terms) * model.margins + 1))
    _require(not root or [len(row) for row in root] == lengths, "wrong covariance")
    _require(model.inference.overlap > 0, "the overlap is not positive")
    for effect in model.importance:
        sound = all(0 <= position < len(model.inputs) for position in effect.inputs)
        _require(effect.inputs and sound and effect.size >= 0, "wrong importance")
    for shape in model.shapes:
        _validate_shape(model, shape)
    if reference := model.reference:
        sound = len(reference.predictions) == (len(classes) if classes[2:] else 1)
        sound = sound and all(len(means) == model.margins for means in reference.averages.values())
        _require(sound and reference.sampled > 0, "wrong reference")
    _validate_derived(model)


def _validate_derived(model: ModelData) -> None:
    derived = {own.name: own for own in model.derived}
    _require(len(derived) == len(model.derived) <= MOST_DERIVED, "wrong derived columns")
    kinds = input_kinds(model)
    for name, own in derived.items():
        expression = own.expression
        _require(not (fault := find_fault(expression)), f"in {name}: {fault}")
        _require(derived.keys().isdisjoint(expression.sources), f"{name} reads a derived column")
        _require(all(part.operation != "text" for part in expression.parts()), f"text in {name}")
        sound = expression.is_truth or own.kind != "boolean"
        _require(sound and kinds.get(name, own.kind) == own.kind, f"wrong kind of {name}")
    for entry in model.inputs:
        if isinstance(entry, LabelInput) and entry.column in derived:
            try:
                levels = (level for level in entry.levels if level is not None)
                sound = all(map(math.isfinite, map(derived[entry.column].value_of, levels)))
            except ValueError:
                sound = False
            _require(sound, f"wrong levels for {entry.name}")


def _validate_shape(model: ModelData, shape: Shape) -> None:
    inputs = {axis.input for axis in shape.axes}
    sound = len(inputs) == len(shape.axes) in (1, 2) and inputs <= set(range(len(model.inputs)))
    _require(sound, f"wrong inputs in {shape.name}")
    for axis in shape.axes:
        _validate_axis(model, axis, shape.name)
    *_, rows, columns = 1, *map(axis_size, shape.axes)
    for what, grids in {"values": shape.values, "errors": shape.errors or shape.values}.items():
        whole = all(len(grid) == rows and set(map(len, grid)) == {columns} for grid in grids)
        _require(whole and len(grids) == model.margins, f"wrong number of {what} in {shape.name}")
    least = min((min(row) for grid in shape.errors for row in grid), default=0)
    _require(least >= 0, f"a negative standard error in {shape.name}")


def _validate_axis(model: ModelData, axis: ShapeAxis, name: str) -> None:
    entry, knots = model.inputs[axis.input], list(axis.knots)
    if isinstance(entry, NumberInput):
        _require(not axis.levels, f"levels for the number {entry.name} in {name}")
        rising = len(knots) >= 2 and knots == sorted(set(knots))
        _require(rising and math.isfinite(knots[-1] - knots[0]), f"wrong knots in {name}")
    else:
        _require(not knots, f"knots for the label {entry.name} in {name}")
        known = set(axis.levels) & set(range(len(entry.levels)))
        _require(len(known) == len(axis.levels), f"wrong levels in {name}")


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
    if not isinstance(entry, NumberInput):
        return factor.kind == "level" and 0 <= factor.index < len(entry.levels)
    return factor.kind in BASES and factor.index in BASES[factor.kind].indices(entry)
