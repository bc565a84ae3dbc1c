"""A straight ridge model without its penalty, which is what its intervals are of."""

from dataclasses import replace

from foldwise.inference.covariance import Request, Uncertainty, infer
from foldwise.messages import say, sentences
from foldwise.model.schema import Candidate
from foldwise.solvers.solution import Settings
from foldwise.tuning.candidates import is_underdetermined
from foldwise.tuning.search import Search, Trained

_WEAK = 25.0  # a prior variance, in margin units, that only keeps separated classes finite


def without_ridge(
    trained: Trained, shrunk: Uncertainty, request: Request
) -> tuple[Trained | None, Uncertainty]:
    """With no such fit, `shrunk` still serves prediction intervals, but no effect has an error."""
    if (free := _refitted(trained)) is not None:
        found = infer(free, free.training_loss(), request)
        if found.root is not None:
            why = say(
                "The coefficients are shrunk by a ridge penalty. Errors and intervals are those of "
                "the same effects free of shrinkage. They have no p-values; use --alpha 0 for "
                "those."
            )
            found = replace(
                found,
                method="posterior",
                explanation=sentences(
                    why, "" if found.method == "classical" else found.explanation
                ),
                parameters=shrunk.parameters,
                statistics=shrunk.statistics,
            )
            return free, found
    why = say(
        "These rows give no fit without the ridge penalty, and an interval around a shrunken "
        "coefficient would miss the true effect, so none is given."
    )
    return None, replace(shrunk, explanation=why, identified_root=None)


def _refitted(trained: Trained) -> Trained | None:
    problem, train, chosen = trained.problem, trained.train, trained.candidate
    if is_underdetermined(problem, train, chosen.degree):
        return None
    for alpha in (0.0, min(chosen.alpha, 1 / (_WEAK * train.weight))):
        search = Search([Candidate(alpha, 0.0, chosen.degree)], Settings(), lambda _: trained.b)
        if (free := search.retrain(problem, train, 0)).solution.converged[0]:
            return free
    return None
