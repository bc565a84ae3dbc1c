"""What a formula's `| firm + year` asks of the workflow: its checks, notes and saved effects."""

import msgspec
import numpy as np

from foldwise.columns.atoms import Formula
from foldwise.columns.outcome import Outcome
from foldwise.design.design import Design
from foldwise.engine.absorbing.counting import AbsorbedCounts
from foldwise.engine.absorbing.left_out import LeftOut
from foldwise.engine.absorbing.within import Within
from foldwise.engine.memory import NARROW
from foldwise.errors import InputError
from foldwise.fitting.trained import Additive
from foldwise.messages import row_count, say, say_counted, sentences
from foldwise.model.model import Model
from foldwise.model.schema import FixedEffects
from foldwise.notes import Note, listed, series
from foldwise.numerics.arrays import Array
from foldwise.options import Options
from foldwise.tuning.search import Trained

_SHORT_PANEL = 20  # rows a level; with more, the bias is below a twentieth
_HELD = 0.98  # the share of a coefficient that its rows decide


def check_absorbing(formula: Formula, outcome: Outcome, design: Design, options: Options) -> None:
    names = " + ".join(f"C({name})" for name in formula.absorbed)
    if len(outcome.classes) > 2:
        raise InputError.saying(
            "Fixed effects are absorbed beside a number or two classes, and '{target}' has more. "
            "Add them as terms ({terms}), or merge the classes into two.",
            target=outcome.atom.column,
            terms=names,
        )
    conflicts = {
        "--firth": options.firth,
        f"--solver {options.solver}": options.solver != "auto",
        "--degree": options.degrees != [1],
    }
    for option in filter(conflicts.get, conflicts) if design.fits_absorbed else ():
        raise InputError.saying(
            "Beside fixed effects, a {task} model cannot be fitted with {option}. Leave that out, "
            "or add them as terms ({terms}).",
            task=outcome.task,
            option=option,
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
    if problem.left_out and problem.left_out.alike_rows:
        notes.append(_alike_note(design, problem, problem.left_out))
    if train.family.task == "logistic":
        notes += _short_panel_notes(design, problem, train.weight)
    if singletons := counts.singletons + (problem.left_out.single_rows if problem.left_out else 0):
        message = say(
            "Singletons: {rows} alone in a level of {columns}. Their own effects fit them exactly, "
            "so they count towards no coefficient or standard error.",
            rows=row_count(singletons),
            columns=listed(columns, last="or"),
        )
        notes.append(Note("singletons", message, columns))
    return notes


def _alike_note(design: Design, problem: Within, left_out: LeftOut) -> Note:
    each = zip(design.absorbed, problem.spans, strict=True)
    counts = {own.column: n for own, span in each if (n := int(left_out.alike[span].sum()))}
    levels = [
        say_counted("{count:,} level of '{name}'", "{count:,} levels of '{name}'", count, name=name)
        for name, count in counts.items()
    ]
    message = say(
        "Left out {rows} in {levels}, where the target never varies. Such a level has no finite "
        "effect, and its rows say nothing of any coefficient.",
        rows=row_count(left_out.alike_rows),
        levels=series(levels),
    )
    return Note("alike_levels", message, tuple(counts))


def _short_panel_notes(design: Design, problem: Within, trials: float) -> list[Note]:
    """The incidental parameter problem: the bias is about one part in the rows of a level."""
    levels = [np.count_nonzero(problem.sums.sums[0, span]) for span in problem.spans]
    if (rows := trials / max(levels)) >= _SHORT_PANEL:
        return []
    column = design.absorbed[int(np.argmax(levels))].column
    message = say(
        "A level of '{column}' has {rows:.3g} rows on average. In so short a panel, a logistic "
        "model's coefficients are biased away from 0: by about a tenth with 10 rows a level, and "
        "to twice their size with 2. --task linear has no such bias.",
        column=column,
        rows=rows,
    )
    return [Note("short_panel", message, (column,))]


def separation_notes(model: Additive) -> list[Note]:
    """Where the rows no longer hold a coefficient, only the fit's faint penalty stops it."""
    fit, design = model.fit, model.catalogue.design
    columns = dict.fromkeys(
        name
        for term in fit.spec.straight[1:]
        if term.ridge is not None
        for at in term.columns[(fit.freedom[fit.spec.spans[term.key]] < _HELD) & (term.ridge == 0)]
        for name in design.term_columns[at]
    )
    message = say(
        "Together with the fixed effects, {columns} can predict some rows perfectly, so no finite "
        "fit exists. A faint penalty stops those coefficients, and their size says little.",
        columns=listed(columns),
    )
    return [Note("separation", message, tuple(columns))] if columns else []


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
