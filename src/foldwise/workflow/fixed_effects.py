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
from foldwise.messages import row_count, say, say_counted, sentences
from foldwise.model.model import Model
from foldwise.model.schema import FixedEffects
from foldwise.notes import Note, listed
from foldwise.numerics.arrays import Array
from foldwise.tuning.search import Trained


def check_absorbing(formula: Formula, outcome: Outcome, design: Design) -> None:
    names = " + ".join(f"C({name})" for name in formula.absorbed)
    if outcome.task != "linear":
        raise InputError.saying(
            "Fixed effects are absorbed only in a linear model, and this one is {task}. Add "
            "them as terms ({terms}), or give --task linear.",
            task=outcome.task,
            terms=names,
        )
    if not formula.intercept:
        raise InputError.saying(
            "Fixed effects include the intercept. Leave out - 1, + 0 and --no-intercept."
        )
    if not formula.terms:
        raise InputError.saying(
            "Name a term before the |, or for the levels' own means write ~ {terms}.", terms=names
        )
    if design.layout.width > NARROW:
        raise InputError.saying(
            "Beside fixed effects a model may have {most:,} terms. Move its long labels behind "
            "the |.",
            most=NARROW,
        )


def absorbed_notes(design: Design, trained: Trained, counts: AbsorbedCounts) -> list[Note]:
    problem, train, notes = trained.problem, trained.train, []
    assert isinstance(problem, Within)
    columns = tuple(label.column for label in design.absorbed)
    before = problem.whole.training_set(train.mix).fold_map.present
    if len(lost := np.flatnonzero(before & ~train.fold_map.present)):
        message = say_counted(
            "The fixed effects of {columns} explain all of {terms}, so it has no coefficient.",
            "The fixed effects of {columns} explain all of {terms}, so they have no coefficient.",
            len(lost),
            columns=listed(columns),
            terms=listed(design.names[term] for term in lost),
        )
        if not train.fold_map.present[1:].any():
            advice = say("Add a term that varies within them, or absorb less.")
            raise InputError(sentences(message, advice))
        owners = dict.fromkeys(name for term in lost for name in design.term_columns[term])
        notes.append(Note("aliased", message, tuple(owners)))
    if counts.singletons:
        message = say(
            "Singletons: {rows} alone in a level of {columns}. Their own effects fit them exactly, "
            "so they count towards no coefficient or standard error.",
            rows=row_count(counts.singletons),
            columns=listed(columns, last="or"),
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
