"""Naming the terms that --increasing and --decreasing hold at zero."""

from dataclasses import dataclass

import numpy as np

from foldwise.design.design import Design
from foldwise.design.directions import option_of
from foldwise.model.schema import Shape
from foldwise.notes import Note, listed
from foldwise.numerics.arrays import Array
from foldwise.tuning.candidates import make_stack
from foldwise.tuning.search import Trained


@dataclass(frozen=True)
class Bounds:
    notes: tuple[Note, ...]
    reached: Array  # for each term


def find_bounds(design: Design, trained: Trained, shapes: tuple[Shape, ...]) -> Bounds:
    """A column with a shape has an effect even where its straight term is 0."""
    problem, train, signs = trained.problem, trained.train, trained.problem.layout.signs
    reached = trained.held[: len(signs)]
    if not reached.any():
        return Bounds((), reached)
    names = [number.column for number in design.numbers] + [label.column for label in design.labels]
    bent = {names[axis.input] for shape in shapes for axis in shape.axes}
    reached &= [bent.isdisjoint(columns) for columns in design.term_columns]
    stack = make_stack(problem, [train], [trained.candidate])
    [thresholds] = stack.penalty.thresholds
    if thresholds[reached].any():  # the lasso would leave some at 0 without any bound
        [gradient] = problem.cost([train]).evaluate(trained.b[None], stack).gradient
        reached &= (thresholds == 0) | (signs * gradient > thresholds)
    notes = [
        _note(design, terms, sign)
        for sign in (1, -1)
        if len(terms := np.flatnonzero(reached & (signs == sign)))
    ]
    return Bounds(tuple(notes), reached)


def _note(design: Design, terms: Array, sign: int) -> Note:
    verb, pronoun = ("is", "it") if len(terms) == 1 else ("are", "them")
    message = (
        f"{listed(design.names[term] for term in terms)} {verb} held at 0 by {option_of(sign)}: "
        f"given the other terms, the rows show no {'rise' if sign > 0 else 'fall'} with {pronoun}. "
        "A term at its bound has no standard error, and the other errors are those of the model "
        f"without {pronoun}."
    )
    columns = dict.fromkeys(name for term in terms for name in design.term_columns[term])
    return Note("bound", message, tuple(columns))
