"""Naming the terms that --increasing and --decreasing hold at zero."""

from dataclasses import dataclass

import numpy as np

from foldwise.design.design import Design
from foldwise.design.directions import option_of
from foldwise.messages import say, say_counted, sentences
from foldwise.model.schema import Shape
from foldwise.notes import Note, listed
from foldwise.numerics.arrays import Array
from foldwise.tuning.candidates import make_stack
from foldwise.tuning.search import Trained
from foldwise.workflow.preparation import Prepared


@dataclass(frozen=True)
class Bounds:
    notes: tuple[Note, ...]
    reached: Array  # for each term


def find_bounds(
    prepared: Prepared, design: Design, trained: Trained, shapes: tuple[Shape, ...]
) -> Bounds:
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
    by_way: dict[int, dict[int, str]] = {1: {}, -1: {}}
    for term in np.flatnonzero(reached).tolist():
        named = _named_column(prepared, design.term_columns[term][0])
        by_way[prepared.promised[named]][term] = named
    notes = (_note(design, terms, way) for way, terms in by_way.items() if terms)
    return Bounds(tuple(notes), reached)


def _named_column(prepared: Prepared, feature: str) -> str:
    """The column whose direction the feature keeps, as `log(100 - age)` keeps that of `age`."""
    sources = (s for own in prepared.derived if own.name == feature for s in own.expression.sources)
    return next(name for name in (feature, *sources) if name in prepared.promised)


def _note(design: Design, terms: dict[int, str], way: int) -> Note:
    """`terms` has the named column of each."""
    columns = tuple(dict.fromkeys(name for term in terms for name in design.term_columns[term]))
    named = tuple(dict.fromkeys(terms.values()))
    held, option, count = listed(design.names[term] for term in terms), option_of(way), len(terms)
    names = listed(named, last="or")
    trend = (
        say("Given the other terms, the rows show no rise with {names}.", names=names)
        if way > 0
        else say("Given the other terms, the rows show no fall with {names}.", names=names)
    )
    message = sentences(
        say_counted(
            "{held} is held at 0 by {option}.",
            "{held} are held at 0 by {option}.",
            count,
            held=held,
            option=option,
        ),
        trend,
        say_counted(
            "A term at its bound has no standard error, and the other errors are those of the "
            "model without it.",
            "A term at its bound has no standard error, and the other errors are those of the "
            "model without them.",
            count,
        ),
    )
    return Note("bound", message, columns)
