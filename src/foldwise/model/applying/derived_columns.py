"""Giving a table of new rows the columns that a model's formula computes."""

from collections.abc import Mapping

from msgspec.structs import replace

from foldwise.columns.derived.computing import Deriver
from foldwise.columns.inputs import LabelInput
from foldwise.model.schema import ModelData
from foldwise.reading.table import Kind


def deriver_for(
    model: ModelData, spellings: Mapping[str, str], more: Mapping[str, Kind]
) -> Deriver:
    """`more` has the other columns that are read. To score, it has the target and its weights."""
    derived = {own.name: replace(own, kind=more.get(own.name, own.kind)) for own in model.derived}
    if (target := model.target.column) not in more:
        return Deriver(derived, dict(spellings))
    # As in training, a row that will not be scored is not refused.
    needed = derived[target].expression.sources if target in derived else [target]
    weighing = (name for name, kind in more.items() if kind == "number" and name != target)
    inputs = {entry.column for entry in model.features}
    sizes = [spellings[name] for name in weighing if name not in inputs and name in spellings]
    return Deriver(derived, dict(spellings), [spellings[name] for name in needed], sizes)


def known_labels(model: ModelData) -> dict[str, set[str]]:
    """For each column, the labels that the model names, which are never taken for missing."""
    labels = (
        entry
        for entry in (*model.inputs, *model.inference.noise_inputs)
        if isinstance(entry, LabelInput)
    )
    known = {entry.column: set(filter(None, entry.levels)) for entry in labels}
    known[model.target.column] = set(model.target.classes)
    for part in (part for own in model.derived for part in own.expression.parts()):
        if part.operation == "is":
            known.setdefault(str(part.column), set()).add(part.text)
    return known
