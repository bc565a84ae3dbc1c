"""What a model file keeps of the training rows, for new rows to be compared with."""

import math

from msgspec import Struct


class Bins(Struct, frozen=True, array_like=True, gc=False):
    """How a number was spread. A value that equals an edge belongs to the bin below it."""

    edges: tuple[float, ...]
    shares: tuple[float, ...]  # one more than the edges, and then that of missing values

    def __post_init__(self) -> None:
        is_whole = len(self.shares) == len(self.edges) + 2 and min(self.shares) >= 0
        is_rising = list(self.edges) == sorted(set(self.edges))
        if not (is_whole and is_rising and math.isclose(sum(self.shares), 1, abs_tol=0.01)):
            raise ValueError("wrong bins")


class Reference(Struct, frozen=True, omit_defaults=True):
    """Summaries of a sample of the training rows. Labels need none: their inputs have shares."""

    sampled: float  # how many rows of equal weight would be as precise as the sample
    numbers: dict[str, Bins]  # by the input's name
    predictions: tuple[Bins, ...]  # of the number, or of each probability that `predict` gives
    weighted_by: str | None = None  # the column of weights or counts
    # Each margin's mean contribution, for the effects where the inputs' means do not give it.
    averages: dict[str, tuple[float, ...]] = {}
    rows: float = 0.0  # as `sampled`, for all the rows, which the labels' shares come from
