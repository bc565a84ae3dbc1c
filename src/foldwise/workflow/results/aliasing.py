"""Naming the terms that repeat others."""

from dataclasses import dataclass

import numpy as np

from foldwise.inference.units import Units
from foldwise.messages import say, say_counted, sentences
from foldwise.notes import Note, listed
from foldwise.numerics.arrays import Array
from foldwise.tuning.candidates import is_underdetermined
from foldwise.workflow.row_sets import RowSet

_MOST_ALIAS_NOTES, _MOST_SUMMANDS = 5, 6


@dataclass(frozen=True)
class Aliasing:
    notes: tuple[Note, ...]
    involved: Array  # terms that appear in a relation
    inflation: Array  # each term's variance inflation, or NaN


def find_aliasing(rows: RowSet, degree: int, *, penalised: bool) -> Aliasing:
    design, problem, train = rows.design, rows.problem, rows.train
    count = problem.layout.terms
    involved, inflation, notes = np.zeros(count, bool), np.full(count, np.nan), []
    terms = problem.identifier.included(train, degree, np.ones(count, bool))
    too_many = is_underdetermined(problem, train, degree)
    if too_many:
        fact = say(
            "There are more terms ({terms:,}) than rows ({rows:,.0f}), so the rows cannot identify "
            "them.",
            terms=terms.sum(),
            rows=train.rows,
        )
        remedy = say("The later terms are left out and the fit is perfect by construction.")
        if penalised:
            remedy = say("The penalty decides among the many models that fit them equally well.")
        elif problem.layout.signs.any():
            remedy = say("The fit uses only some of them, and other choices may fit as well.")
        message = sentences(fact, remedy, say("Trust only the scores on held-out rows."))
        notes.append(Note("wide", message))
        involved[0] = True
    identified = problem.identifier.identify(train, terms)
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
    for term, relation in zip(repeated[:explained], relations.T, strict=False):
        equation = _equation(design.names, relation, term)
        message = say(
            "{equation}. The rows cannot tell these apart, so it is left out.", equation=equation
        )
        if penalised:
            message = say(
                "{equation}. The rows cannot tell these apart, so the penalty shares their effect.",
                equation=equation,
            )
        elif problem.layout.signs[relation != 0].any():
            message = say(
                "{equation}. The rows cannot tell these apart, so the fit does without one of "
                "them.",
                equation=equation,
            )
        notes.append(Note("aliased", message, tuple(design.term_columns[term])))
    unexplained = repeated[explained:]
    if unexplained and not (too_many and penalised):
        names = listed(design.names[term] for term in unexplained)
        columns = dict.fromkeys(c for term in unexplained for c in design.term_columns[term])
        message = say_counted(
            "{count:,.0f} more term can be made from the others: {names}.",
            "{count:,.0f} more terms can be made from the others: {names}.",
            len(unexplained),
            names=names,
        )
        notes.append(Note("aliased", message, tuple(columns)))
    if problem.layout.intercept:
        kept = identified.kept
        inflation[kept] = identified.rank.variances() * train.sizes[kept]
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
