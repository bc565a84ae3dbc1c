"""The uncertainty of the saved model's parameters, on the standardised scale."""

from dataclasses import dataclass, field, replace
from operator import attrgetter

import numpy as np

from foldwise.declaration import ErrorKind
from foldwise.engine.absorbing.counting import AbsorbedCounts
from foldwise.engine.level_gram import Elimination, LevelGram
from foldwise.engine.leverage import OneModel, shared_root
from foldwise.engine.memory import NARROW
from foldwise.engine.places.source import Source
from foldwise.engine.rows.ways import Numbering
from foldwise.families import Family
from foldwise.inference.dispersion import RowSums, pearson_sums
from foldwise.inference.fit_statistics import (
    constant_direction,
    fit_statistics,
    observations,
    overall_test,
    within_loss,
)
from foldwise.inference.level_sandwich import hc3_roots
from foldwise.inference.sandwich import (
    Hc0Kernel,
    Hc3Kernel,
    cluster_spread,
    jackknife_spread,
    multiway_spread,
    row_spread,
    square_root,
)
from foldwise.messages import say, sentences
from foldwise.model.schema import Method
from foldwise.numerics.arrays import Array
from foldwise.numerics.distributions import chi_square_tail
from foldwise.numerics.rank import rank_from_gram
from foldwise.numerics.spectrum import damped_cholesky, triangular_inverse
from foldwise.solvers.curvature import has_hessians
from foldwise.tuning.candidates import make_stack
from foldwise.tuning.search import Trained

METHODS: dict[ErrorKind, Method] = {
    "classical": "classical",
    "hc1": "hc1",
    "hc3": "hc3",
    "weighted": "hc3",
    "cluster": "cluster",
    "copies": "cluster",
    "few clusters": "cluster",
}
_FEWEST_LEVELS, _MOST_INFLATION = 100, 1e6  # cross-products lose about this factor of accuracy
_MOST_JACKKNIFED, _ENOUGH_CLUSTERS = 500, 30
# With fewer rows than this beyond the parameters, a dispersion is uncertain by over a quarter.
_ENOUGH_SPARE_ROWS = 30
_MISFIT = 0.05  # the p-value of Pearson's test below which counts do not follow their family
_EXPLANATIONS = {
    "classical": say("Standard errors assume independent rows that follow the model."),
    "hc1": say("Standard errors are HC1: they allow for unequal variance."),
    "hc3": say("Standard errors are HC3: they allow for unequal variance."),
    "weighted": say(
        "Standard errors are HC3: they allow for the weights and for unequal variance."
    ),
    "tempered": say(
        "Standard errors are HC3, tempered where single rows sway the fit: they allow for unequal "
        "variance and for overdispersion."
    ),
    "small table": say(
        "Standard errors allow for overdispersion, and with so few rows they are never below the "
        "classical ones."
    ),
    "saturated": say(
        "The terms fit every row exactly, so standard errors are classical: they assume no "
        "overdispersion."
    ),
    "quasi": say(
        "Standard errors take the weights as precisions, such as trials or exposures, and the "
        "dispersion from the rows."
    ),
    "learned": say(
        "The coefficients are shrunk, so as to predict well. Errors and intervals are those of the "
        "same effects free of shrinkage, given the other columns in the model. They have no "
        "p-values; a --formula with no penalty has those."
    ),
    "smooth": say("Intervals and tests take the smoothness of the shapes as given."),
    "lasso": say(
        "The lasso chose its terms from the same rows, so the usual standard errors would be too "
        "small, and none are given. Use a ridge penalty or --alpha 0 for them."
    ),
    "exact": say("The terms fit every row exactly, so nothing is left to estimate the noise from."),
    "wide": say(
        "Standard errors need a square matrix of the parameters, so they stop at {most:,}.",
        most=NARROW,
    ),
}


@dataclass(frozen=True)
class Uncertainty:
    method: Method
    explanation: str
    parameters: float  # their number; under a ridge penalty, their effective number
    inverse_root: Array | None = None  # (parameters, rank): a root of the inverse information
    root: Array | None = None  # likewise, of the covariance
    identified_root: Array | None = None  # good only for the variances of the coefficients as shown
    blind: Array | None = None  # likewise, of the directions that a robust estimate cannot see
    degrees_of_freedom: float | None = None
    residual_sd: float | None = None
    statistics: dict[str, float] = field(default_factory=dict)
    variance: float = 1.0  # the dispersion that the errors take
    sums: RowSums = field(default_factory=lambda: RowSums(0.0))
    clusters: dict[str, int] = field(default_factory=dict)  # by column of --cluster


@dataclass(frozen=True)
class Request:
    """How standard errors are to be computed."""

    errors: ErrorKind
    clusters: int  # at most
    by_default: bool = False  # whether the user left the choice of `errors` open
    weighted: bool = False  # whether rows have weights, of mean 1
    firth: bool = False
    absorbed: AbsorbedCounts | None = None
    ways: dict[str, int] = field(default_factory=dict)  # `clusters`, by column of --cluster

    @property
    def numberings(self) -> list[Numbering]:
        stated = [Numbering(count, way) for way, count in enumerate(self.ways.values())]
        return stated or [Numbering(self.clusters)]


@dataclass(frozen=True)
class Posterior:
    """A fit's inverse information, and the rows that it came from."""

    source: Source
    model: OneModel
    inverse_root: Array  # (parameters, rank)
    parameters: float  # their effective number
    ridge: Array  # for each, beside the summed loss
    by_entries: bool  # whether the rows are a long table's few nonzeros
    has_shapes: bool = field(default=True, kw_only=True)  # whose smoothness was learned
    level_spread: Array | None = None  # the inverse information of each eliminated level
    level_prior: Array | float = 0.0  # their ridge, in whitened coordinates
    nested: float = 0.0  # of `parameters`, the random intercepts that lie within a cluster


def infer(
    trained: Trained, loss: float, request: Request, smooth: Posterior | None = None
) -> Uncertainty:
    """`loss` is the model's score on its own rows. The roots are of `smooth`, if given."""
    trained = replace(trained, free=trained.free & ~trained.held)  # as if they were left out
    problem, train, absorbed = trained.problem, trained.train, request.absorbed
    family, sums = smooth.model.family if smooth else train.family, RowSums(loss * train.weight)
    if family.has_deviance and smooth:
        sums = pearson_sums(smooth.source, family, smooth.model.coefficients, train.mix)
    elif family.has_deviance:
        coefficients = train.on_shared_columns(problem.layout, trained.b)
        sums = pearson_sums(problem.source, family, coefficients, train.mix)
    if family.expected != family:
        trained = trained.with_family(family.expected)
    if smooth:
        found = _sampling_error(trained, smooth, sums, request)
        if found.root is not None and (smooth.has_shapes or trained.candidate.alpha):
            found = _as_smooth(found, trained)
    else:
        found = _covariance(trained, sums, request)
    with np.errstate(all="ignore"):
        constant = constant_direction(trained)
        statistics = fit_statistics(
            trained,
            loss,
            found.parameters,
            sums,
            has_constant=constant is not None,
        )
        if family.has_deviance and (left := observations(trained) - found.parameters) > 1e-6:
            statistics["dispersion"] = sums.squares / left
        if absorbed and family.is_quadratic:
            statistics["within_r2"] = 1 - np.divide(loss, within_loss(trained))
        if not (trained.candidate.alpha or request.firth or smooth or found.root is None):
            robust = None if found.method == "classical" else found.root
            noise = found.degrees_of_freedom, found.residual_sd
            statistics |= overall_test(
                trained, loss, constant, robust, *noise, is_within=bool(absorbed)
            )
    statistics = {k: float(v) for k, v in statistics.items() if np.isfinite(v)}
    return replace(found, statistics=statistics, sums=sums)


def row_kernel_arguments(
    trained: Trained, inverse_root: Array
) -> tuple[Family, Array, Array, Array]:
    problem, train = trained.problem, trained.train
    coefficients = train.on_shared_columns(problem.layout, trained.b)
    root = shared_root(train.fold_map, inverse_root, train.outputs)
    return problem.family, coefficients, root, train.mix


def _has_plain_long_label(trained: Trained) -> bool:
    """Whether there is one, and no term repeats others once each baseline is left out."""
    identifier, train = trained.problem.identifier, trained.train
    if not isinstance(train.gram, LevelGram):
        return False
    terms = identifier.included(train, trained.candidate.degree, np.ones(len(train.sizes), bool))
    identified = identifier.identify(train, terms)
    return identified is not None and not identified.rank.relations and identified.root is None


def _eliminated(trained: Trained) -> Elimination:
    """The information, with the long label eliminated."""
    problem, train = trained.problem, trained.train
    hessian = train.gram if problem.family.is_quadratic else problem.level_hessian(train, trained.b)
    assert isinstance(hessian, LevelGram)
    return hessian.eliminate(trained.free, trained.candidate.alpha * problem.layout.penalty_factor)


def _inverse_information(trained: Trained, free: Array) -> tuple[Array, float]:
    """Its root over the `free` parameters, and their effective number."""
    problem, train, candidate = trained.problem, trained.train, trained.candidate
    root = np.zeros((len(free), free.sum()))
    if (
        problem.family.is_quadratic
        and not candidate.alpha
        and (identified := problem.identifier.identify(train, free))
    ):
        root = root[:, : len(identified.kept)]
        root[identified.kept] = identified.rank.dense_inverse_root()
        return root / np.sqrt(train.weight), float(len(identified.kept))
    stack = make_stack(problem, [train], [candidate])
    hessian = np.asarray(train.gram) if problem.family.is_quadratic else trained.solution.hessian
    if hessian is None:
        hessian = problem.cost([train]).hessians(trained.b[None], stack)[0]
    ridge = stack.penalty.ridge[0]
    lower = damped_cholesky((hessian + np.diag(ridge))[np.ix_(free, free)])
    root[free] = triangular_inverse(lower).T
    return root / np.sqrt(train.weight), float(free.sum() - ridge @ np.square(root).sum(axis=1))


def _covariance(trained: Trained, sums: RowSums, request: Request) -> Uncertainty:
    problem, train, candidate = trained.problem, trained.train, trained.candidate
    lasso = bool(candidate.alpha and candidate.l1_ratio)
    free = trained.free
    if lasso:
        free = free & (
            (trained.b != 0) | np.tile(problem.layout.penalty_factor == 0, train.outputs)
        )
    if not has_hessians(train) or not free.any():
        count = free.sum() if lasso or not candidate.alpha else np.nan
        return Uncertainty("none", _EXPLANATIONS["lasso" if lasso else "wide"], float(count))
    is_plain = not lasso and _has_plain_long_label(trained)
    eliminated = _eliminated(trained) if is_plain and train.outputs == 1 else None
    if eliminated:
        thin = eliminated.root()
        shrunk = candidate.alpha * problem.layout.penalty_factor @ (thin**2).sum(axis=1)
        thin /= np.sqrt(train.weight)
        inverse_root, parameters = thin.toarray(), float(free.sum() - shrunk)
    else:
        inverse_root, parameters = _inverse_information(trained, free)
    if lasso:
        parameters += request.absorbed.parameters if request.absorbed else 0
        return Uncertainty("none", _EXPLANATIONS["lasso"], parameters, inverse_root)
    ridge = candidate.alpha * train.weight * np.tile(problem.layout.penalty_factor, train.outputs)
    model = OneModel(*row_kernel_arguments(trained, inverse_root))
    known = Posterior(problem.source, model, inverse_root, parameters, ridge, by_entries=False)
    found = _sampling_error(trained, known, sums, request, eliminated)
    if (root := found.root) is None:
        return found
    if candidate.alpha:
        found = _as_posterior(found, "")
        if not is_plain:  # there, only a label's common shift is open, and no step shows it
            found = replace(found, identified_root=_without_null_directions(trained, root))
    if eliminated and request.errors == "classical":
        narrow = eliminated.narrow_root() * np.sqrt(found.variance / train.weight)
        found = replace(found, identified_root=narrow)
    return found


def _as_posterior(found: Uncertainty, why: str) -> Uncertainty:
    more = "" if found.method == "classical" else found.explanation
    return replace(found, method="posterior", explanation=sentences(why, more))


def _as_smooth(found: Uncertainty, trained: Trained) -> Uncertainty:
    if trained.candidate.alpha:
        return _as_posterior(found, _EXPLANATIONS["learned"])
    return replace(found, explanation=sentences(found.explanation, _EXPLANATIONS["smooth"]))


def _sampling_error(
    trained: Trained,
    known: Posterior,
    sums: RowSums,
    request: Request,
    eliminated: Elimination | None = None,
) -> Uncertainty:
    """The covariance: the inverse information, or a sandwich with it on both sides."""
    train, model, inverse_root = trained.train, known.model, known.inverse_root
    family = model.family
    errors, clusters, absorbed = request.errors, request.clusters, request.absorbed
    source, spare = known.source, trained.problem.memory.spare_bytes
    tempered = family.has_deviance and request.by_default and METHODS[errors] == "hc3"
    # Only the ratios of weights are known, so they leave no reason for a dispersion of 1.
    quasi = family.has_deviance and request.weighted and errors == "classical"
    parameters = known.parameters + (absorbed.parameters if absorbed else 0)
    left, squares = observations(trained) - parameters, max(sums.squares, 0)
    dispersed = family.estimates_dispersion or quasi
    explanation = _EXPLANATIONS.get("tempered" if tempered else "quasi" if quasi else errors, "")
    # Few rows cannot show that counts vary less than their family says, and none that it is more.
    is_small = tempered and left < _ENOUGH_SPARE_ROWS
    least = float(is_small and sums.are_counts)
    if least:
        errors = "classical" if left < 1e-6 else errors
        explanation = _EXPLANATIONS["saturated" if errors == "classical" else "small table"]
    is_measured = dispersed or (family.has_deviance and errors != "classical")
    if is_measured and left < 1e-6:
        return Uncertainty("none", _EXPLANATIONS["exact"], parameters, inverse_root)
    variance = max(squares / left, least) if is_measured else family.dispersion or 1.0
    df = left if dispersed else None
    if is_small and is_measured and not (least and chi_square_tail(squares, left) > _MISFIT):
        df = left
    root, blind, counted = inverse_root * np.sqrt(variance), None, errors == "hc3"
    named: dict[str, int] = {}
    rows = observations(trained) - (absorbed.singletons if absorbed else 0)

    if eliminated and len(eliminated.others) and errors in ("hc3", "weighted") and not least:
        root, blind = hc3_roots(trained, eliminated, variance, counted=counted, tempered=tempered)
    elif errors != "classical":
        if errors in ("hc3", "weighted"):
            kernel = Hc3Kernel(
                **vars(model),
                counted=counted,
                dispersion=variance if tempered else None,
                level_spread=known.level_spread,
            )
            is_sparse = known.by_entries or (
                source is trained.problem.source and _is_mostly_levels(trained, model)
            )
            spread = row_spread(source, kernel, is_sparse=is_sparse, compiled=known.by_entries)
            middle, blind = spread.middle, inverse_root @ square_root(spread.blind)
        elif errors == "hc1":
            middle = source.reduce(Hc0Kernel(model)) * rows / left
        elif errors == "copies":  # HC1, where a row and its copies are one row
            middle, count = cluster_spread(source, model, attrgetter("cluster"), clusters, spare)
            df = count - parameters
            explanation = say(
                "Standard errors are clustered on {count:,} different rows, so copies add no "
                "certainty.",
                count=count,
            )
            if df < 1e-6:
                return Uncertainty("none", _EXPLANATIONS["exact"], parameters, inverse_root)
            middle *= count / df
        elif (
            errors == "few clusters"
            and inverse_root.shape[1] <= _MOST_JACKKNIFED
            and model.own_root is None  # a cluster's share of their information is not known
        ):
            middle, count = jackknife_spread(source, model, clusters)
            df = max(count - 1.0, 1.0)
            explanation = say(
                "Standard errors are clustered: they leave out each of {count} clusters in turn.",
                count=count,
            )
        else:
            shown = inverse_root[1:] if absorbed else inverse_root  # the constant is a fixed effect
            middle, counts, is_repaired = multiway_spread(
                source, model, request.numberings, shown, round(train.rows), spare
            )
            counts = list(absorbed.clusters) if absorbed else counts
            df, named = max(min(counts) - 1.0, 1.0), dict(zip(request.ways, counts, strict=False))
            middle *= min(counts) / df
            if dispersed or absorbed:
                middle *= (rows - 1) / (left + known.nested + (absorbed.nested if absorbed else 0))
            explanation = _clustered(list(named), counts, is_repaired=is_repaired)
        prior = variance * ((inverse_root.T * known.ridge) @ inverse_root + known.level_prior)
        root = inverse_root @ square_root(middle + prior, least=least)
    sd = float(np.sqrt(variance)) if dispersed else None
    found = METHODS[errors], explanation, parameters, inverse_root, root, root, blind, df, sd
    return Uncertainty(*found, variance=variance, clusters=named)


def _clustered(columns: list[str], counts: list[int], *, is_repaired: bool) -> str:
    method = say(
        "Standard errors are clustered: they allow for dependence within {count:,} clusters.",
        count=counts[0],
    )
    doubt = say("With so few, intervals are too narrow and p-values too small.")
    if columns[1:]:
        method = say(
            "Standard errors are clustered two ways, by '{first}' ({first_count:,} clusters) and "
            "by '{second}' ({second_count:,} clusters).",
            first=columns[0],
            first_count=counts[0],
            second=columns[1],
            second_count=counts[1],
        )
        doubt = say(
            "With so few of '{column}', intervals are too narrow and p-values too small.",
            column=columns[counts.index(min(counts))],
        )
    elif columns:
        method = say(
            "Standard errors are clustered by '{column}' ({count:,} clusters).",
            column=columns[0],
            count=counts[0],
        )
    repair = say(
        "Some combinations of the terms came out with a negative variance, which was raised to 0. "
        "Compare the errors with those of each way alone."
    )
    return sentences(
        method, doubt if min(counts) < _ENOUGH_CLUSTERS else "", repair if is_repaired else ""
    )


def _is_mostly_levels(trained: Trained, model: OneModel) -> bool:
    """If so, and its cross-products are accurate, a row's entries cost less than whitening."""
    layout, moments = trained.problem.layout, trained.problem.moments
    if layout.width <= max(_FEWEST_LEVELS, 3 * layout.dense) or not layout.shared_runs:
        return False
    inflation = np.square(model.root[:, 0]).sum(axis=1) @ moments.of(model.mix).squares
    return model.family.outputs == 1 and inflation <= _MOST_INFLATION


def _without_null_directions(trained: Trained, root: Array) -> Array:
    """With a column for every level, only differences from their average are identified."""
    train = trained.train
    assert train.gram is not None
    terms = np.flatnonzero(trained.free.reshape(train.outputs, -1).any(axis=0))
    relations = rank_from_gram(train.gram[np.ix_(terms, terms)]).relations
    if not relations:
        return root
    null = np.zeros((len(train.sizes), len(relations)))
    null[terms] = np.transpose(list(relations.values()))
    null[terms[list(relations)], np.arange(len(relations))] = -1
    weighted = null.T * trained.problem.layout.penalty_factor
    by_output = root.reshape(train.outputs, len(null), -1)
    projector = null @ np.linalg.pinv(weighted @ null, hermitian=True) @ weighted
    return np.asarray((by_output - projector @ by_output).reshape(root.shape))
