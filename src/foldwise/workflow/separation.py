"""Naming the columns that make a fit with no penalty impossible."""

from dataclasses import dataclass

import numpy as np

from foldwise.engine.problem import Problem
from foldwise.engine.training_set import Stack
from foldwise.inference.units import Units
from foldwise.notes import Note, counted, listed
from foldwise.numerics.arrays import Array
from foldwise.penalties.penalty import Penalty
from foldwise.solvers.curvature import has_hessians
from foldwise.solvers.newton import newton
from foldwise.solvers.solution import Status
from foldwise.tuning.candidates import is_underdetermined, make_stack, pure_terms
from foldwise.tuning.search import Trained
from foldwise.workflow.row_sets import Rows

_MOST_ALIAS_NOTES, _MOST_SUMMANDS, _MOST_SUSPECTS = 5, 6, 6


@dataclass(frozen=True)
class Aliasing:
    notes: tuple[Note, ...]
    involved: Array  # terms that appear in a relation
    inflation: Array  # each term's variance inflation, or NaN


def find_aliasing(rows: Rows, degree: int, *, penalised: bool) -> Aliasing:
    design, problem, train = rows.design, rows.problem, rows.train
    count = problem.layout.terms
    involved, inflation, notes = np.zeros(count, bool), np.full(count, np.nan), []
    terms = problem.included(train, degree, np.ones(count, bool))
    too_many = is_underdetermined(problem, train, degree)
    if too_many:
        remedy = "the penalty decides among the many models that fit them equally well"
        remedy = (
            remedy
            if penalised
            else "the later terms are left out and the fit is perfect by construction"
        )
        message = (
            f"There are more terms ({terms.sum():,}) than rows ({train.rows:,.0f}), so the rows "
            f"cannot identify them: {remedy}. Trust only the scores on held-out rows."
        )
        notes.append(Note("wide", message))
        involved[0] = True
    identified = problem.identify(train, terms)
    if identified is None:
        return Aliasing(tuple(notes), involved, inflation)
    repeated = identified.terms[list(identified.rank.relations)].tolist()
    directions = np.zeros((count, len(repeated)))
    for column, coefficients in enumerate(identified.rank.relations.values()):
        directions[identified.terms, column] = coefficients
        directions[repeated[column], column] = -1
    relations, sizes = Units(problem, train).directions(directions)
    relations[np.abs(relations) <= 1e-6 * sizes] = 0
    involved |= relations.any(axis=1)
    explained = 0 if too_many else _MOST_ALIAS_NOTES
    remedy = "the penalty shares their effect" if penalised else "it is left out"
    for term, relation in zip(repeated[:explained], relations.T, strict=False):
        equation = _equation(design.names, relation, term)
        message = f"{equation}. The rows cannot tell these apart, so {remedy}."
        notes.append(Note("aliased", message, tuple(design.term_columns[term])))
    unexplained = repeated[explained:]
    if unexplained and not (too_many and penalised):
        names = listed(design.names[term] for term in unexplained)
        columns = dict.fromkeys(c for term in unexplained for c in design.term_columns[term])
        message = f"{counted(len(unexplained), 'more term')} can be made from the others: {names}."
        notes.append(Note("aliased", message, tuple(columns)))
    if problem.layout.intercept:
        kept = identified.kept
        inflation[kept] = np.square(identified.rank.inverse_root).sum(axis=1) * train.sizes[kept]
        inflation[involved] = inflation[0] = np.nan
    return Aliasing(tuple(notes), involved, inflation)


def _equation(names: list[str], relation: Array, term: int) -> str:
    """Such as `total = a + 2·b − 3`."""
    coefficients = relation / -relation[term]
    others = [j for j in [*range(1, len(names)), 0] if j != term and coefficients[j]]
    text = ""
    for j in others[:_MOST_SUMMANDS]:
        size = f"{abs(coefficients[j]):.4g}"
        text += f" {'−' if coefficients[j] < 0 else '+'} "
        text += size if not j else names[j] if size == "1" else f"{size}·{names[j]}"
    text += " + …" * (len(others) > _MOST_SUMMANDS)
    return f"{names[term]} = {text.removeprefix(' + ').strip() or 0}"


@dataclass(frozen=True)
class Separation:
    columns: tuple[str, ...]
    description: str


def separation_by_level(rows: Rows, classes: tuple[str, ...]) -> Separation | None:
    """Needs no fit: a level, or a missing cell, at which some class never occurs."""
    terms, lacking = np.nonzero(pure_terms(rows.problem, rows.train))
    if not len(terms):
        return None
    columns = tuple(dict.fromkeys(c for term in terms for c in rows.design.term_columns[term]))
    others = len(np.unique(terms)) - 1
    description = (
        f"Levels or missing cells of {listed(columns)} separate the classes: no row "
        f"with {rows.design.names[terms[0]]} is '{classes[lacking[0]]}'"
    )
    return Separation(
        columns, description + f" (likewise for {counted(others, 'other level')})" * bool(others)
    )


def explain_separation(rows: Rows, escaped: Trained, classes: tuple[str, ...]) -> Separation:
    """The fewest columns that still separate the classes, among those whose effects grew most."""
    if by_level := separation_by_level(rows, classes):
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
        verb = "separates" if len(alone) == 1 else "each separate"
        return Separation(tuple(alone), f"{listed(alone)} {verb} the classes")
    needed = found[0] if found else suspects
    for name in reversed(needed[:-1] if found else []):
        needed = (separating([[other for other in needed if other != name]]) or [needed])[0]
    return Separation(tuple(needed), f"A combination of {listed(needed)} separates the classes")


def _separates(problem: Problem, escaped: Trained, allowed: Array) -> Array:
    """For each row of `allowed`, whether a model with only those terms has no finite optimum."""
    train, terms = escaped.train, np.flatnonzero(allowed.any(axis=0))
    cost = problem.restricted(train, terms)
    whole = make_stack(problem, [train], [escaped.candidate] * len(allowed))
    places = train.parameters_of(terms)
    free = np.ascontiguousarray((whole.free & np.tile(allowed, train.outputs))[:, places])
    penalty = Penalty(0 * whole.penalty.l1, whole.strength, whole.penalty.factor[places])
    start = np.tile(cost.trains[0].null_model(), (len(allowed), 1))
    found = newton(cost, Stack(whole.train, penalty, free), start, None, 1e-8)
    return np.asarray(found.status == Status.SEPARATED)
