"""What the engine, the solvers and tuning may ask about a kind of target.

A row's margins z (its linear predictor, offset included) are shaped (rows, outputs, models).
Rows are summarised by their `targets`, and `means` is the weighted mean of those columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import Ops, V

_ABSENT_SHARE = np.exp(-30.0)  # given to a class that the training rows lack
MODELS_TO_VECTORISE = 8  # compiled loops run across models, so with fewer NumPy is as fast


class Family(ABC):
    task: ClassVar[str]
    loss_name: ClassVar[str]
    score_names: ClassVar[dict[str, str]]  # the scores that people are shown, in order
    ratio_name: ClassVar[str | None] = None  # what exp(coefficient) is called
    score_factor: ClassVar[float] = 1.0  # the reported loss is this many times the mean loss
    is_quadratic: ClassVar[bool] = False  # so one pass of cross-products gives every fit
    estimates_dispersion: ClassVar[bool] = False
    can_separate: ClassVar[bool] = False  # whether a fit may have no finite optimum
    is_stratified: ClassVar[bool] = False  # whether y is a class that every split needs
    usual_curvature: ClassVar[float] = 1.0  # of the loss in the margin
    most_curvature: ClassVar[float] = 1.0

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
    def at_zero(self, cross: Array, square: float) -> tuple[float, Array]:
        """The reported loss and its gradient (outputs, terms) when every margin is zero."""

    @abstractmethod
    def inverse_link(
        self, ops: Ops[V], z: Sequence[V], labels: Sequence[str], threshold: float
    ) -> list[V]:
        """The prediction and then any probabilities, from a margin for each of the `labels`."""

    @abstractmethod
    def log_likelihood(self, loss: float, rows: float) -> float:
        """From the reported loss on the training rows."""

    def differentiate_compiled(self, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
        """`differentiate` to within rounding, for a C-ordered `z`. It may load Numba."""
        return self.differentiate(z, y, w)

    def coupling(self, z: Array) -> Array:
        """For several outputs: the c, shaped as z, for which ∂²loss/∂zₖ∂zₗ = −cₖcₗ where k ≠ l."""
        raise NotImplementedError

    def null_curvature(self, means: Array) -> Array:
        """(outputs, outputs) at the null margins, scaled to a mean diagonal of 1."""
        return np.ones((1, 1))

    def unit(self, centre: float, square: float) -> float:
        """The size of the target, which optimality is measured against."""
        return 1.0

    def hold_fixed(self, free: Array, means: Array, unpenalised: Array) -> None:
        """Clear the entries of `free` (outputs, terms) that no rows could determine."""
        return

    def is_poor_start(self, loss: Array) -> Array:
        """Which mean losses are so high that the null model is a better place to start."""
        return np.zeros(len(loss), bool)


class Categorical(Family):
    """What two and several classes have in common. y is a class's position."""

    task = "logistic"
    loss_name = "log loss"
    score_names: ClassVar = {
        **{"loss": "Log loss", "auc": "AUC", "accuracy": "Accuracy", "precision": "Precision"},
        **{"recall": "Recall", "pr_auc": "PR-AUC", "brier": "Brier score"},
    }
    ratio_name = "odds ratio"
    can_separate = is_stratified = True
    usual_curvature, most_curvature = 0.25, 0.5
    classes: int

    def targets(self, y: Array, offset: Array | None = None) -> Array:
        return np.asarray((y[:, None] == np.arange(self.classes)) * 1.0)

    def null_margins(self, means: Array) -> Array:
        logs = np.log(np.where(means > 0, means, _ABSENT_SHARE))
        reference = logs[np.argmax(means > 0) if self.outputs > 1 else 0]
        return np.asarray(logs - reference)[-self.outputs :]

    def null_loss(self, learned: Array, sums: Array, squares: float, weight: float) -> float:
        return float(-sums @ np.log(np.maximum(learned, 1e-300)))

    def at_zero(self, cross: Array, square: float) -> tuple[float, Array]:
        gradient = cross.sum(axis=1) / self.classes - cross.T[-self.outputs :]
        return float(np.log(self.classes)), gradient

    def log_likelihood(self, loss: float, rows: float) -> float:
        return -rows * loss

    def is_poor_start(self, loss: Array) -> Array:
        return np.asarray(loss > 2 * np.log(self.classes))
