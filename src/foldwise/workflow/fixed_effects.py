"""What a formula's `| firm + year` asks of the workflow: its checks, notes and saved effects."""

import msgspec
import numpy as np

from foldwise.columns.atoms import Formula
from foldwise.columns.outcome import Outcome
from foldwise.design.design import Design
from foldwise.engine.absorbing.counting import AbsorbedCounts
from foldwise.engine.absorbing.within import Within
from foldwise.engine.memory import NARROW
from foldwise.errors import InputError
from foldwise.model.model import Model
from foldwise.model.schema import FixedEffects
from foldwise.notes import Note, counted, listed
from foldwise.numerics.arrays import Array
from foldwise.tuning.search import Trained


def check_absorbing(formula: Formula, outcome: Outcome, design: Design) -> None:
    names = " + ".join(f"C({name})" for name in formula.absorbed)
    mistakes = {
        f"Fixed effects are absorbed only in a linear model, and this one is {outcome.task}. "
        f"Add them as terms ({names}), or give --task linear.": outcome.task != "linear",
        "Fixed effects include the intercept. Leave out - 1, + 0 and --no-intercept.": (
            not formula.intercept
        ),
        f"Name a term before the |, or for the levels' own means write ~ {names}.": (
            not formula.terms
        ),
        f"Beside fixed effects a model may have {NARROW:,} terms. Move its long labels behind "
        "the |.": design.layout.width > NARROW,
    }
    for message, is_made in mistakes.items():
        if is_made:
            raise InputError(message)


def absorbed_notes(design: Design, trained: Trained, counts: AbsorbedCounts) -> list[Note]:
    problem, train, notes = trained.problem, trained.train, []
    assert isinstance(problem, Within)
    columns = tuple(label.column for label in design.absorbed)
    before = problem.whole.training_set(train.mix).fold_map.present
    if len(lost := np.flatnonzero(before & ~train.fold_map.present)):
        names, is_one = listed(design.names[term] for term in lost), len(lost) == 1
        message = (
            f"The fixed effects of {listed(columns)} explain all of {names}, so "
            f"{'it has' if is_one else 'they have'} no coefficient."
        )
        if not train.fold_map.present[1:].any():
            raise InputError(f"{message} Add a term that varies within them, or absorb less.")
        owners = dict.fromkeys(name for term in lost for name in design.term_columns[term])
        notes.append(Note("aliased", message, tuple(owners)))
    if counts.singletons:
        message = (
            f"Singletons: {counted(counts.singletons, 'row')} alone in a level of "
            f"{listed(columns, last='or')}. Their own effects fit them exactly, so they count "
            "towards no coefficient or standard error."
        )
        notes.append(Note("singletons", message, columns))
    return notes


def with_fixed_effects(
    model: Model, design: Design, trained: Trained, constant: float, effects: Array | None
) -> Model:
    """Each absorbed column becomes one more input, which has no term. An additive fit brings its
    levels' `effects`."""
    problem, inputs, saved = trained.problem, list(model.inputs), []
    assert isinstance(problem, Within)
    if effects is None:
        effects = problem.fixed_effects(
            trained.train.on_shared_columns(problem.layout, trained.b)[:, 0]
        )
    weights = problem.sums.sums[0] / trained.train.weight
    for label, span in zip(design.absorbed, problem.spans, strict=True):
        saved.append(FixedEffects(len(inputs), tuple(effects[span].tolist())))
        inputs.append(msgspec.structs.replace(label, shares=tuple(weights[span].tolist())))
    return msgspec.structs.replace(
        model, inputs=tuple(inputs), fixed_effects=tuple(saved), constant=constant
    )
