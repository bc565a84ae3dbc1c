"""The notes that only a fitted and scored model can give."""

from dataclasses import replace
from itertools import compress

import numpy as np

from foldwise.columns.advice.attributes import repeated_attributes
from foldwise.engine.memory import NARROW
from foldwise.families import NegativeBinomial
from foldwise.messages import say, sentences
from foldwise.model.schema import Target
from foldwise.notes import Note, listed
from foldwise.solvers.curvature import has_hessians
from foldwise.tuning.search import Trained
from foldwise.workflow.choosing.model_selection import ModelSelection
from foldwise.workflow.findings import HeldOut

_FEW_FOUND = 0.1  # of the rows of a class
_NO_MORE = 1e-3  # of the variance, over the mean
_RARE = 0.8  # of an even share of the rows


def fit_notes(selection: ModelSelection, final: Trained) -> list[Note]:
    notes = selection.notes
    if separation := selection.separation():
        remedy = say("The penalty keeps them finite, so their size says little.")
        if selection.row_sets.options.firth:
            remedy = say("Firth's method keeps them finite, so their size says little.")
        message = sentences(separation.message, remedy)
        notes.append(replace(separation, message=message))
    elif selection.shortlist.escaped is not None and not notes:
        notes.append(
            Note(
                "candidate",
                say("A penalty is used, as the training rows have no finite fit without one."),
            )
        )
    if not final.candidate.alpha and not has_hessians(final.train):
        message = say(
            "With more than {most:,} parameters, terms that repeat others are not looked for.",
            most=NARROW,
        )
        notes.append(Note("wide", message))
    prepared = selection.row_sets.prepared
    if prepared.selection.splitting or prepared.design.absorbed:
        return notes
    numbers = list(dict.fromkeys(number.column for number in prepared.design.numbers))
    return notes + repeated_attributes(numbers, prepared.sample, prepared.outcome)


def poisson_notes(final: Trained) -> list[Note]:
    family = final.train.family
    if not isinstance(family, NegativeBinomial):
        return []
    message = say(
        "The counts vary no more than a Poisson model assumes, so θ has no finite estimate and its "
        "size says nothing. This is the model of --task poisson."
    )
    return [Note("theta", message)] * bool(final.train.target_means[0] < _NO_MORE * family.theta)


def unfound_classes(
    target: Target, final: Trained, validation: HeldOut | None, test: HeldOut | None
) -> list[Note]:
    """Accuracy can be high while a rare class is never predicted."""
    parts = [part.confusion for part in (test, validation) if part is not None]
    if not target.classes or not parts:
        return []
    # The test rows are what is shown. The folds tell whether they were merely unlucky.
    pooled = np.sum(parts, axis=0)
    shown = np.where(parts[0].sum(axis=1, keepdims=True) > 0, parts[0], pooled)
    unfound = (shown.diagonal() == 0) & (pooled.diagonal() < _FEW_FOUND * pooled.sum(axis=1))
    # A common class goes unfound only if the columns say little, which the verdict tells.
    unfound &= pooled.sum(axis=1) < _RARE * pooled.sum() / len(pooled)
    if not unfound.any():
        return []
    names = listed(compress(target.modelled, unfound), last="or")
    finding = say(
        "The model finds none of the held-out rows where '{column}' is {names}.",
        column=target.column,
        names=names,
    )
    if pooled.diagonal()[unfound].any():
        finding = say(
            "The model finds almost none of the held-out rows where '{column}' is {names}.",
            column=target.column,
            names=names,
        )
    advice = say(
        "Another class is more likely there. Use the model's probabilities, not its predictions."
    )
    if target.positive is not None:
        share, rare = final.train.target_means[1], bool(unfound[1])
        remedy = say("a lower --threshold") if rare else say("a higher --threshold")
        if (share < target.threshold) == rare:
            remedy = say("{remedy}, such as {share:.3g}", remedy=remedy, share=share)
        if validation is not None:
            remedy = say("{remedy}, or --threshold cv", remedy=remedy)
        advice = say(
            "That is at a threshold of {threshold:.3g}. To find more of them, at the price of "
            "false alarms, give {remedy}.",
            threshold=target.threshold,
            remedy=remedy,
        )
    return [Note("rare_class", sentences(finding, advice), (target.column,))]
