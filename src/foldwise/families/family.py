"""A family: a distribution and a link.

Each subclass is a distribution with its own link, and `Linked` gives it any other.

A row's margins z (its linear predictor, offset included) are shaped (rows, outputs, models).
Rows are summarised by their `targets`, and `means` is the weighted mean of those columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np

from foldwise.families.links import Link, Log
from foldwise.messages import Message, say
from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import Ops, V

MODELS_TO_VECTORISE = 8  # compiled loops run across models, so with fewer NumPy is as fast


class OwnDerivatives(NamedTuple):
    """Of the loss, in the parameters that a family has of its own."""

    slopes: Array  # (rows, own)
    crossed: Array | None  # likewise, in the margin too
    information: Array  # (own, own), summed with the rows' weights


class Family(ABC):
    task: ClassVar[str]
    loss_name: ClassVar[str]
    score_names: ClassVar[dict[str, str]]  # the scores that people are shown, in order
    other_links: ClassVar[tuple[Link, ...]] = ()  # those that suit it, beside its own
    mean_range: ClassVar[tuple[float, float]] = (-np.inf, np.inf)  # just inside its ends
    score_factor: ClassVar[float] = 1.0  # the reported loss is this many times the mean loss
    # Whether it models a mean through a link, and is scored by its deviance. The rows may then
    # vary more than it says, so standard errors and shapes measure the dispersion.
    has_deviance: ClassVar[bool] = False
    counts_rows: ClassVar[bool] = False  # whether a row is one observation, whatever its weight
    target_rule: ClassVar[Message] = say("The target must be a number.")  # what `allows` checks
    is_quadratic: ClassVar[bool] = False  # so one pass of cross-products gives every fit
    is_stratified: ClassVar[bool] = False  # whether y is a class that every split needs
    # Of the loss in the margin, in multiples of a training set's `steepness`.
    usual_curvature: ClassVar[float] = 1.0
    most_curvature: ClassVar[float] = 1.0
    rough_reach: ClassVar[float] = 100.0  # larger coefficients need double precision
    null_allows_for_offset: ClassVar[bool] = True  # if not, the baseline is fitted by passes
    null_has_sums: ClassVar[bool] = True  # if not, the baseline's loss takes a pass
    # Whether it has values of its own, such as θ, that each fit learns with its coefficients.
    is_learned: ClassVar[bool] = False
    default_errors: ClassVar[Literal["classical", "hc3"]] = "classical"

    link: Link
    power: float = 0.0  # of the mean, that the variance of a count or an amount goes with
    estimates_dispersion: bool = False  # even for the classical standard errors
    outputs: int = 1  # margins for each row
    shift: float = 0.0  # left out of the margins, and added to the intercept at the end

    @abstractmethod
    def targets(self, y: Array, offset: Array | None = None) -> Array:
        """(rows, any): the columns whose products with X the first pass sums."""

    @abstractmethod
    def differentiate(self, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
        """Overwrite `z` with ∂loss/∂z. Return each model's weighted sums of loss and curvature."""

    @abstractmethod
    def losses(self, z: Array, y: Array) -> Array:
        """Each row's reported loss, from one model's margins (rows, outputs)."""

    @abstractmethod
    def curvature(self, z: Array, y: Array) -> Array:
        """∂²loss/∂z², shaped (rows, outputs, outputs, models)."""

    @abstractmethod
    def null_margins(self, means: Array) -> Array:
        """The best margins that are the same for every row."""

    @abstractmethod
    def null_loss(self, learned: Array, sums: Array, squares: float, weight: float) -> float:
        """The summed reported loss of predicting the means `learned`, on rows with these sums."""

    @abstractmethod
    def at_constant(self, z: float, cross: Array, square: float) -> tuple[float, Array]:
        """The reported loss and its gradient (outputs, terms) when every margin is z."""

    @abstractmethod
    def log_likelihood(self, loss: float, rows: float, constant: float = 0.0) -> float:
        """From the reported loss on the training rows, and their `likelihood_constant`."""

    def margins_at(self, means: Array) -> Array:
        """The margins, shift included, at which these are the means or the class shares."""
        return self.link(means)

    def mean(self, z: Array) -> Array:
        """The inverse of `margins_at`, along the last axis."""
        return self.link.mean(z)

    def mean_slope(self, z: Array) -> Array:
        """∂mean/∂z, for one margin. With two classes, the mean is the chance of the second."""
        return self.link.slope(z)

    def inverse_link(
        self, ops: Ops[V], z: Sequence[V], labels: Sequence[str], threshold: float
    ) -> list[V]:
        """The prediction and then any probabilities, from a margin for each of the `labels`."""
        return [self.link.inverse(ops, z[0])]

    def outcomes_at(self, ops: Ops[V], mean: V, labels: Sequence[str], threshold: float) -> list[V]:
        """`inverse_link`, from the mean."""
        return [mean]

    @property
    def distribution(self) -> "Family":
        """The same, with its own link."""
        return self

    def natural(self, z: Array) -> Array:
        """The margins at which the `distribution` has the same means: for classes, log odds."""
        return z

    def natural_slope(self, z: Array) -> Array:
        return np.ones_like(z)

    @property
    def ratio_column(self) -> str | None:
        """The coefficient table's column for exp(coefficient), if that is a ratio."""
        return self.link.ratio_column

    @property
    def has_log_link(self) -> bool:
        """Whether a number is proportional to exp(offset), which then counts as an exposure."""
        return self.ratio_column == Log.ratio_column

    @property
    def sides(self) -> slice | None:
        """The 0/1 targets that every level must have, or else a fit has no finite optimum."""
        return slice(None) if self.is_stratified else None

    def separated(self, absent: Array) -> Array:
        """Of the `sides` (levels, sides) that some levels lack, those that leave no finite fit."""
        return absent

    @property
    def multiplies(self) -> bool:
        """Whether an effect multiplies the mean of a number, or the odds of a share."""
        return bool(self.ratio_column) and not self.is_stratified

    @property
    def can_separate(self) -> bool:
        """Whether a fit may have no finite optimum."""
        return self.sides is not None

    @property
    def expected(self) -> Self:
        """The same, with the curvature that the model expects in place of what y gives."""
        return self

    @property
    def exact(self) -> Self:
        """The same, without any smoothing that only a solver needs."""
        return self

    @property
    def dispersion(self) -> float | None:
        """The variance of the loss's slope over its curvature, unless the rows must tell it."""
        return 1.0 if self.is_stratified else None

    @property
    def own(self) -> Array:
        """The parameters that it has beside the margin's. Any value is allowed."""
        return np.zeros(0)

    def with_own(self, own: Array) -> Self:
        return self

    def own_derivatives(self, z: Array, y: Array, w: Array) -> OwnDerivatives:
        """At one margin for each row."""
        raise NotImplementedError

    def floor(self, y: Array) -> Array:
        """Each row's reported loss if it were predicted perfectly."""
        return np.zeros(len(y))

    def allows(self, y: Array) -> Array:
        """Which targets keep to `target_rule`."""
        return np.ones(len(y), bool)

    def likelihood_constant(self, y: Array, w: Array) -> float:
        """The sum over rows that `log_likelihood` needs beside the loss."""
        return 0.0

    def pearson(self, z: Array, y: Array) -> Array:
        """Each row's (y − μ)² / V(μ), from one model's margins (rows, 1, 1). It overwrites them."""
        curvature = self.expected.curvature(z, y).ravel()
        self.differentiate(z, y, np.ones(len(y), z.dtype))
        return np.asarray(np.square(z.ravel()) / np.maximum(curvature, np.finfo(z.dtype).tiny))

    def null_gradient(self, cross: Array) -> Array:
        """(outputs, terms) at the null margins. Centred terms sum to zero against a constant."""
        return -cross.T[-self.outputs :]

    def differentiate_compiled(self, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
        """`differentiate` to within rounding, for a C-ordered `z`. It may load Numba."""
        return self.differentiate(z, y, w)

    def coupling(self, z: Array) -> Array:
        """For several outputs: the c, shaped as z, for which ∂²loss/∂zₖ∂zₗ = −cₖcₗ where k ≠ l."""
        raise NotImplementedError

    def null_curvature(self, means: Array) -> Array:
        """(outputs, outputs) at the null margins, scaled to a mean diagonal of 1."""
        return np.ones((1, 1))

    def unit(self, means: Array, square: float, *, centred: bool) -> float:
        """The root of the loss's natural size, which optimality is measured against."""
        return 1.0

    def margin_unit(self, means: Array, unit: float) -> float:
        """The natural size of a margin, where `unit` is that of the loss."""
        return 1.0

    def hold_fixed(self, free: Array, means: Array, unpenalised: Array) -> None:
        """Clear the entries of `free` (outputs, terms) that no rows could determine."""
        return

    def poor_start(self, means: Array) -> float:
        """A mean loss so high that the null model is a better place to start."""
        return np.inf
