"""Everything that a model file holds. docs/model-format.md describes each field."""

from collections.abc import Sequence
from typing import Literal, Self

from msgspec import Struct
from msgspec.structs import replace

from foldwise.columns.derived.expressions import Derivation
from foldwise.columns.inputs import Factor, Input, reference_first
from foldwise.columns.transforms import TransformName
from foldwise.declaration import LinkName, Task
from foldwise.families import Family, LogLinear, NegativeBinomial, Ordinal, family_of
from foldwise.metrics.scores import Score
from foldwise.model.applying.noise_scale import NoiseFactors, Precision
from foldwise.model.applying.spread import Spread
from foldwise.model.interpreting.whole_terms import TermTest
from foldwise.model.review.reference import Reference
from foldwise.numerics.interpolation import Apart
from foldwise.numerics.ops import Ops, V
from foldwise.reading.table import Notation

FORMAT = "foldwise-model"
FORMAT_VERSION = 3

Method = Literal["classical", "hc1", "hc3", "cluster", "posterior", "none"]


class Target(Struct, frozen=True, omit_defaults=True):
    column: str
    kind: Literal["number", "label", "boolean"]
    classes: tuple[str, ...] = ()  # in order; empty for a number or a share
    positive: str | None = None  # with two classes
    threshold: float = 0.5  # the positive class is predicted at this probability and above
    transform: TransformName | None = None
    correction: float = 0.0  # for the bias of transforming back; see `Transform.invert`
    power: float | None = None  # of a Tweedie model
    trials: str | None = None  # the column that the successes are out of
    link: LinkName | None = None  # unless it is the distribution's own
    ceiling: float | None = None  # the most that is predicted, if the search chose a log link
    never_negative: bool = False  # so predictions and their intervals stop at 0
    quantile: float | None = None
    cutpoints: tuple[
        float, ...
    ] = ()  # of ordered classes: P(y ≤ k) = logistic(cutpoint k − margin)

    @property
    def name(self) -> str:
        """What is fitted, such as `log(price)`."""
        return f"{self.transform}({self.column})" if self.transform else self.column

    @property
    def modelled(self) -> tuple[str, ...]:
        """The classes with the reference first. A model has one margin for each of the rest."""
        return reference_first(self.classes, self.positive)


class Term(Struct, frozen=True, omit_defaults=True):
    """A product of factors; the intercept has none. Each tuple has one entry for each margin."""

    name: str
    factors: tuple[Factor, ...]
    weight: tuple[float, ...]  # multiplies the factors; predictions use this
    coefficient: tuple[float | None, ...]  # the same model in the user's units
    std_error: tuple[float | None, ...]
    standardised: tuple[float, ...]  # for one standard deviation of a number, or one level
    vif: float | None = None
    spread: float = 1.0  # the standard deviation of what `standardised` multiplies
    at_bound: bool = False  # held at 0, as its column may move the prediction one way only


class Offset(Struct, frozen=True, omit_defaults=True):
    """An input that is added to the margin with no coefficient; an exposure, as its logarithm."""

    input: int
    is_exposure: bool = False


class FixedEffects(Struct, frozen=True):
    """What each level of an absorbed label adds to the margin. An unseen level adds 0."""

    input: int
    effects: tuple[float, ...]


class ShapeAxis(Struct, frozen=True, omit_defaults=True):
    """One input of a shape. A number has `knots`; a label has `levels`."""

    input: int
    knots: tuple[float, ...] = ()  # the shape is straight between them, and level beyond them
    levels: tuple[int, ...] = ()  # those with a value of their own; the rest share one more
    apart: Apart = ()  # a number's codes, and None for a missing cell: each has a place of its own
    codes: tuple[float, ...] = ()  # the knots that are whole numbers with effects of their own
    # If it is banded: the band of each knot and then each value apart, or of each of `levels`.
    bands: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        """How many values a shape has along it."""
        return len(self.knots) + len(self.apart) or len(self.levels) + 1


Grid = tuple[tuple[float, ...], ...]  # a pair has a row for each place on its first axis


class BandTotals(Struct, frozen=True):
    """Over the rows of step 4, for each band, or for a pair each cell of bands, row by row."""

    shares: tuple[float, ...]  # of the weight, times any exposure
    observed: tuple[float, ...]  # means, or rates; for ordered classes, of their places from 0
    predicted: tuple[float, ...]


class Shape(Struct, frozen=True, omit_defaults=True):
    """A curve of one number, or a pair's joint effect. It is added to the terms.

    A missing number with no place counts as its input's mean. At an unseen level it is 0.
    """

    name: str
    axes: tuple[ShapeAxis, ...]
    values: tuple[Grid, ...]  # for each margin; a curve's grid has one row
    # The ways in which its values may err, each with an entry for every cell of a grid.
    basis: tuple[tuple[float, ...], ...] = ()
    totals: BandTotals | None = None


class Importance(Struct, frozen=True):
    """How far one column, or several together, typically move the margin."""

    inputs: tuple[int, ...]  # positions among the model's inputs, in order
    size: float  # the standard deviation of their contribution, over the training rows


class Candidate(Struct, frozen=True):
    alpha: float
    l1_ratio: float
    degree: int


class ErrorQuantiles(Struct, frozen=True):
    """How far the truth fell from the prediction on held-out rows, on the fitted scale."""

    levels: tuple[float, ...]
    predictions: tuple[float, ...]
    errors: tuple[tuple[float, ...], ...]  # for each prediction, the quantile at each level
    never_negative: bool  # whether no held-out target was below zero

    def __post_init__(self) -> None:
        ascending = all(list(x) == sorted(set(x)) for x in [(0, *self.levels, 1), self.predictions])
        whole = list(map(len, self.errors)) == [len(self.levels)] * len(self.predictions)
        if not (ascending and whole and self.predictions and self.levels[1:]):
            raise ValueError("wrong error quantiles")


class Inference(Struct, frozen=True, omit_defaults=True):
    method: Method
    explanation: str
    degrees_of_freedom: float | None = None  # None: intervals use the normal distribution
    residual_sd: float | None = None
    statistics: dict[str, float] = {}
    # Rows of an R, each without its last zeros. Margin by margin, the terms' weights and then the
    # multiples of the shapes' bases, and last any cutpoints less the constant, have the covariance
    # R Rᵀ.
    covariance_root: tuple[tuple[float, ...], ...] = ()
    error_quantiles: ErrorQuantiles | None = None
    spread: Spread | None = None  # with one, `error_quantiles` are of normal scores under it
    term_tests: dict[str, TermTest] = {}  # by whole term
    term_test_method: str = ""  # in words; or why there are none
    # Each stretches a row's errors about their median.
    noise_factors: tuple[NoiseFactors, ...] = ()
    # Left-out columns that those factors read, if a table has them. They follow the inputs.
    noise_inputs: tuple[Input, ...] = ()
    precision: Precision | None = None
    # By a label's name: what a level that training never saw adds to the variance of a margin.
    unseen_variances: dict[str, float] = {}
    # By column, for each (1 | group). Its levels' effects are among the model's `fixed_effects`.
    group_sd: dict[str, float] = {}
    theta: float | None = None  # of a negative binomial model
    cutpoint_errors: tuple[float, ...] = ()
    clusters: dict[str, int] = {}  # how many each column of --cluster has


class Caution(Struct, frozen=True):
    code: str
    message: str


class ShapeScores(Struct, frozen=True, omit_defaults=True):
    """The best cross-validated loss with shapes and without, on the same folds."""

    loss: float
    straight_loss: float
    is_chosen: bool
    sizes: tuple[float, ...] = ()  # the loss of the best model of 1, 2, ... effects
    further: tuple[tuple[str, ...], ...] = ()  # the columns of each effect that would join next
    smooth_loss: float | None = None  # of a banded model, before it was banded; so are `sizes`


class LeftOut(Struct, frozen=True, omit_defaults=True):
    """A column that the search did without."""

    column: str
    # It says nothing clear of the target; it helps too little; or `told_by` says much the same.
    reason: Literal["useless", "small", "told"]
    told_by: str | None = None
    terms: tuple[str, ...] = ()  # the names that its coefficients would have had


class Unshrunk(Struct, frozen=True, omit_defaults=True):
    """The same terms with no shrinkage, and their shapes. The covariance is of these."""

    weights: tuple[tuple[float, ...], ...]
    coefficients: tuple[tuple[float | None, ...], ...]
    shapes: tuple[Shape, ...] = ()
    cutpoints: tuple[float, ...] = ()


class ModelData(Struct, frozen=True, kw_only=True):
    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    made_by: str
    task: Task
    target: Target
    chosen: Candidate
    rows: int
    test_scores: dict[str, Score]  # of the model fitted without the test rows
    cautions: tuple[Caution, ...]
    baseline: tuple[float, ...]  # the target's mean, or each class's share, at an offset of 0
    missing_words: tuple[str, ...] = ()  # what the user declared missing in training
    notations: dict[str, Notation] = {}  # how training wrote each column of numbers or dates
    derived: tuple[Derivation, ...] = ()  # the columns that a formula computes from others
    inputs: tuple[Input, ...]
    terms: tuple[Term, ...]
    fixed_effects: tuple[FixedEffects, ...] = ()  # their inputs follow those of the terms
    constant: float = 0.0  # beside fixed effects or cutpoints, where no term is the intercept
    offsets: tuple[Offset, ...] = ()  # their inputs come last
    shapes: tuple[Shape, ...] = ()
    shape_scores: ShapeScores | None = None  # None where there was no search
    left_out: tuple[LeftOut, ...] = ()
    unshrunk: Unshrunk | None = None  # None if the model is not shrunk, or has no such estimate
    learned_penalties: bool = False  # each column had its own, in place of `chosen`
    increasing: tuple[str, ...] = ()  # the columns with which the prediction never falls
    decreasing: tuple[str, ...] = ()  # and those with which it never rises
    importance: tuple[Importance, ...] = ()
    inference: Inference
    reference: Reference | None = None

    @property
    def family(self) -> Family:
        if (target := self.target).ceiling:
            return LogLinear(ceiling=target.ceiling)
        if target.cutpoints:
            return Ordinal(len(target.classes), target.cutpoints)
        if self.inference.theta:
            return NegativeBinomial(theta=self.inference.theta)
        classes, quantile = len(target.classes), target.quantile
        return family_of(self.task, classes, 0.0, target.power, target.link, quantile=quantile)

    def without_shrinkage(self) -> Self:
        """The model whose effects are to be read and tested. It predicts a little less well."""
        target = replace(self.target, never_negative=False)  # the floor would shrink them too
        if (free := self.unshrunk) is None:
            return self if target == self.target else replace(self, target=target)
        each = zip(self.terms, free.weights, free.coefficients, strict=True)
        terms = tuple(
            replace(term, weight=w, coefficient=c, at_bound=term.at_bound and not any(w))
            for term, w, c in each
        )
        target = replace(target, cutpoints=free.cutpoints)
        return replace(self, target=target, terms=terms, shapes=free.shapes, unshrunk=None)

    def with_left_out(self) -> Self:
        """For listing coefficients only: the left-out columns' terms follow the others, at 0."""
        zeros, unknown = (0.0,) * self.margins, (None,) * self.margins
        names = [name for own in self.left_out for name in own.terms]
        terms = (*self.terms, *(Term(name, (), zeros, zeros, unknown, zeros) for name in names))
        if free := self.unshrunk:
            more = (zeros,) * len(names)
            free = replace(free, weights=free.weights + more, coefficients=free.coefficients + more)
        return replace(self, terms=terms, unshrunk=free, left_out=())

    @property
    def features(self) -> tuple[Input, ...]:
        """The inputs that are neither absorbed nor offsets."""
        return self.inputs[: len(self.inputs) - len(self.fixed_effects) - len(self.offsets)]

    @property
    def absorbed(self) -> list[str]:
        columns = (self.inputs[own.input].column for own in self.fixed_effects)
        return [name for name in columns if name not in self.inference.group_sd]

    @property
    def exposure(self) -> str | None:
        return next((self.inputs[o.input].column for o in self.offsets if o.is_exposure), None)

    @property
    def size_column(self) -> str | None:
        """The trials or the precision weights, which intervals read if a table has them."""
        precision = self.inference.precision
        return precision.column if precision else self.target.trials

    def outcomes(self, ops: Ops[V], z: Sequence[V]) -> list[V]:
        return self.family.inverse_link(ops, z, self.target.modelled, self.target.threshold)

    @property
    def margins(self) -> int:
        return 1 if self.task == "ordinal" else max(1, len(self.target.classes) - 1)

    @property
    def is_banded(self) -> bool:
        """If so, it is an intercept, any offsets, and shapes whose axes all have `bands`."""
        return self.shape_scores is not None and self.shape_scores.smooth_loss is not None

    @property
    def has_constant(self) -> bool:
        return bool(self.fixed_effects) or self.task == "ordinal"
