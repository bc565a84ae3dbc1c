"""Naming the columns that make a fit with no penalty impossible."""

from dataclasses import dataclass

import numpy as np

from foldwise.columns.outcome import Outcome
from foldwise.engine.problem import Problem
from foldwise.engine.training_set import Stack
from foldwise.messages import say, say_counted, sentences
from foldwise.notes import listed
from foldwise.numerics.arrays import Array
from foldwise.penalties.elastic_net import ElasticNet
from foldwise.solvers.curvature import has_hessians
from foldwise.solvers.newton import newton
from foldwise.solvers.solution import Status
from foldwise.tuning.candidates import make_stack, pure_terms
from foldwise.tuning.search import Trained
from foldwise.workflow.row_sets import RowSet

_MOST_SUSPECTS = 6


@dataclass(frozen=True)
class Separation:
    columns: tuple[str, ...]
    description: str


def separated(outcome: Outcome) -> str:
    """What lies apart when a fit has no finite optimum."""
    if outcome.classes:
        return say("the classes")
    if outcome.task == "logistic":
        return say("the shares of 0 or 1 of '{column}' from the rest", column=outcome.atom.column)
    return say("the zeros of '{column}' from the rest", column=outcome.atom.column)


def separation_by_level(rows: RowSet, outcome: Outcome) -> Separation | None:
    """Needs no fit: a level, or a missing cell, at which some class never occurs."""
    whole = rows.problem.whole
    train = rows.train if whole is rows.problem else whole.training_set(rows.train.mix)
    terms, lacking = np.nonzero(pure_terms(whole, train))
    if not len(terms):
        return None
    columns = tuple(dict.fromkeys(c for term in terms for c in rows.design.term_columns[term]))
    others = len(np.unique(terms)) - 1
    names, apart, term = listed(columns), separated(outcome), rows.design.names[terms[0]]
    if outcome.classes:
        finding = say(
            "Levels or missing cells of {names} separate {apart}: no row with {term} is '{label}'.",
            names=names,
            apart=apart,
            term=term,
            label=outcome.modelled[lacking[0]],
        )
    elif lacking[0]:
        finding = say(
            "Levels or missing cells of {names} separate {apart}: no row with {term} is below its "
            "maximum.",
            names=names,
            apart=apart,
            term=term,
        )
    else:
        finding = say(
            "Levels or missing cells of {names} separate {apart}: no row with {term} is above 0.",
            names=names,
            apart=apart,
            term=term,
        )
    aside = (
        say_counted(
            "Likewise for {count:,.0f} other level.",
            "Likewise for {count:,.0f} other levels.",
            others,
        )
        if others
        else ""
    )
    return Separation(columns, sentences(finding, aside))


def explain_separation(rows: RowSet, escaped: Trained, outcome: Outcome) -> Separation:
    """The fewest columns that still separate the classes, among those whose effects grew most."""
    if by_level := separation_by_level(rows, outcome):
        return by_level
    problem, train, owners = rows.problem, rows.train, rows.design.term_columns
    growth = np.abs(escaped.b.reshape(train.outputs, -1)).max(axis=0) * np.sqrt(train.sizes)
    suspects = list(dict.fromkeys(c for term in np.argsort(-growth) for c in owners[term]))
    most = suspects[:_MOST_SUSPECTS]

    def separating(choices: list[list[str]]) -> list[list[str]]:
        allowed = np.array([[set(own) <= set(choice) for own in owners] for choice in choices])
        verdicts = _separates(problem, escaped, allowed)
        return [choice for choice, verdict in zip(choices, verdicts, strict=True) if verdict]

    found = []
    if has_hessians(train):
        found = separating([[name] for name in most] + [most[:k] for k in range(2, len(most) + 1)])
    if alone := [choice[0] for choice in found if len(choice) == 1]:
        names, apart = listed(alone), separated(outcome)
        finding = say_counted(
            "{names} separates {apart}.",
            "{names} each separate {apart}.",
            len(alone),
            names=names,
            apart=apart,
        )
        return Separation(tuple(alone), finding)
    needed = found[0] if found else suspects
    for name in reversed(needed[:-1] if found else []):
        needed = (separating([[other for other in needed if other != name]]) or [needed])[0]
    return Separation(
        tuple(needed),
        say(
            "A combination of {needed} separates {apart}.",
            needed=listed(needed),
            apart=separated(outcome),
        ),
    )


def _separates(problem: Problem, escaped: Trained, allowed: Array) -> Array:
    """For each row of `allowed`, whether a model with only those terms has no finite optimum."""
    train, terms = escaped.train, np.flatnonzero(allowed.any(axis=0))
    cost = problem.restricted(train, terms)
    whole = make_stack(problem, [train], [escaped.candidate] * len(allowed))
    places = train.parameters_of(terms)
    free = np.ascontiguousarray((whole.free & np.tile(allowed, train.outputs))[:, places])
    strength = whole.penalty.strength
    factors, signs = whole.penalty.factors(0)[places], whole.penalty.signs[places]
    penalty = ElasticNet.sharing(0 * strength, strength, factors, signs)
    start = np.tile(cost.trains[0].null_model(), (len(allowed), 1))
    found = newton(cost, Stack(whole.train, penalty, free), start, None, 1e-8)
    return np.asarray(found.status == Status.SEPARATED)
