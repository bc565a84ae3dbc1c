"""What a solver may ask of a penalty, for a stack of models at once."""

from typing import Protocol, Self

from foldwise.numerics.arrays import Array


class Penalty(Protocol):
    """Σⱼ ridgeⱼ·bⱼ²/2 + thresholdⱼ·|bⱼ|. Arrays are (models, parameters) or (models,).

    A parameter with a sign has a one-sided break point: the penalty is infinite on the other side.
    """

    @property
    def strength(self) -> Array: ...

    @property
    def is_smooth(self) -> Array:
        """Whether a model has no break point at all."""

    @property
    def is_sparse(self) -> Array:
        """Whether a model has thresholds, so that few of its parameters may be in use."""

    @property
    def signs(self) -> Array:
        """(parameters,), the same for every model. See `signs.py`."""

    @property
    def breaks(self) -> Array:
        """The parameters with a break point at zero, where a step must stop."""

    @property
    def ridge(self) -> Array: ...

    @property
    def thresholds(self) -> Array:
        """The gradient that it takes to move each parameter off its break point at zero."""

    @property
    def profile(self) -> Array:
        """Models with the same value here have the same `factors`."""

    @property
    def path(self) -> Array:
        """Models with the same row here differ in strength alone."""

    def factors(self, model: int) -> Array:
        """How one model's penalty is spread over the parameters. 0 is exempt."""

    def __getitem__(self, models: Array | slice) -> Self: ...

    def restricted(self, parameters: Array) -> Self: ...

    def without_signs(self) -> Self: ...

    def value(self, b: Array) -> Array: ...

    def subgradient(self, b: Array, smooth_gradient: Array) -> Array:
        """The smallest one, given the gradient of the loss and the ridge. 0 at the optimum."""

    def proximal(self, b: Array, step: Array) -> Array:
        """The x that minimises penalty(x) + |x − b|² / (2·step)."""
