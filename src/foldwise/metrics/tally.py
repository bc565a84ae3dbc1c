"""Sums over scored rows, from which every score follows. Tallies of separate rows add up."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.families import Family
from foldwise.metrics.ordering import Ordering
from foldwise.metrics.ranking import Ranking
from foldwise.numerics.arrays import Array, scramble
from foldwise.numerics.logits import decide, log_softmax, with_first_class

BUCKETS = 50
EXACT_RANKS_UP_TO = 100_000
_STEPS_PER_SPREAD = 1024
# The first columns of `Tally.sums`, which every kind of target has.
WEIGHT, SQUARED_WEIGHT, LOSS, BASELINE_LOSS = range(4)


class Rankings(tuple[Ranking, ...]):
    """One for the positive class, or one for each of several classes against the rest."""

    def __add__(self, other: "Rankings") -> "Rankings":  # type: ignore[override]
        return Rankings(a + b for a, b in zip(self, other, strict=True))


@dataclass(frozen=True)
class Tally:
    """Weighted sums for the model and for its baseline, kept apart for each bucket of rows.

    Leaving out one bucket at a time shows how much a score owes to chance (the jackknife).
    """

    rows: float
    sums: Array  # (buckets, quantities)
    confusion: Array  # (buckets, actual, predicted): Σw
    confusion_squares: Array  # (actual, predicted): Σw²
    rankings: Rankings
    ordering: Ordering | None = None  # in place of rankings, where the target is a number
    baseline_ranks: bool = False  # whether an offset puts the baseline's rows in some order

    def __add__(self, other: "Tally") -> "Tally":
        return type(self)(
            self.rows + other.rows,
            self.sums + other.sums,
            self.confusion + other.confusion,
            self.confusion_squares + other.confusion_squares,
            self.rankings + other.rankings,
            self.ordering + other.ordering if self.ordering and other.ordering else None,
            self.baseline_ranks or other.baseline_ranks,
        )

    def averaged(self, times: int) -> "Tally":
        """For rows that were each scored this many times, which adds no new rows."""
        sums = self.rows / times, self.sums / times, self.confusion / times
        rankings = Rankings(ranking.scaled(1 / times) for ranking in self.rankings)
        ordering = self.ordering and self.ordering.scaled(1 / times)
        squares = self.confusion_squares / times
        return type(self)(*sums, squares, rankings, ordering, self.baseline_ranks)

    def with_mean_losses(self, loss: float, baseline: float) -> "Tally":
        """The buckets' losses, scaled to means that are known better from elsewhere."""
        sums, totals = self.sums.copy(), self.sums.sum(axis=0)
        for column, mean in ((LOSS, loss), (BASELINE_LOSS, baseline)):
            if totals[column]:
                sums[:, column] *= mean * totals[WEIGHT] / totals[column]
        return replace(self, sums=sums)


class DevianceTally(Tally):
    """Of counts, amounts or shares."""


class QuantileTally(Tally):
    """Of the pinball loss."""


def bucket_of(clusters: Array) -> Array:
    """Rows that may depend on each other are left out together."""
    return (scramble(clusters) % BUCKETS).astype(np.intp)


def rounding_step(rows: float, slopes: Array) -> float:
    """What log odds are rounded to, so that ranking many rows takes bounded memory; or else 0.

    The standardised `slopes` tell how widely the log odds vary.
    """
    spread = float(np.linalg.norm(slopes)) if rows > EXACT_RANKS_UP_TO else 0.0
    return float(2.0 ** np.floor(np.log2(spread)) / _STEPS_PER_SPREAD) if spread else 0.0


def _by_bucket(bucket: Array, w: Array, *quantities: Array) -> Array:
    return np.column_stack([np.bincount(bucket, w * q, BUCKETS) for q in (1, w, *quantities)])


def tally_numbers(
    predicted: Array, y: Array, w: Array, bucket: Array, mean: Array | float
) -> Tally:
    """The baseline predicts `mean`."""
    error, spread = y - predicted, y - mean
    with np.errstate(over="ignore"):  # a score that overflows is left out
        sums = _by_bucket(bucket, w, error**2, spread**2, abs(error), abs(spread), spread)
    return Tally(len(y), sums, np.zeros((BUCKETS, 0, 0)), np.zeros((0, 0)), Rankings())


def tally_deviance(
    family: Family, z: Array, y: Array, w: Array, bucket: Array, baseline: Array
) -> Tally:
    """`baseline` has the baseline's margins, shaped as `z` is."""
    losses = [family.losses(own, y) for own in (z, baseline)]
    with np.errstate(over="ignore"):  # a score that overflows is left out
        sums = _by_bucket(
            bucket, w, *losses, *family.mean(np.c_[z, baseline]).T, y, family.floor(y)
        )
    return DevianceTally(len(y), sums, np.zeros((BUCKETS, 0, 0)), np.zeros((0, 0)), Rankings())


def tally_quantile(
    level: float, predicted: Array, baseline: Array, y: Array, w: Array, bucket: Array
) -> Tally:
    errors = y - predicted, y - baseline
    losses = (own * (level - (own < 0)) for own in errors)
    sums = _by_bucket(bucket, w, *losses, *(own < 0 for own in errors))
    return QuantileTally(len(y), sums, np.zeros((BUCKETS, 0, 0)), np.zeros((0, 0)), Rankings())


def with_order(tally: Tally, z: Array, y: Array, w: Array, bucket: Array, shares: Array) -> Tally:
    """For ordered classes: the ranked probability score, and how many classes off a choice is."""
    each = np.exp(log_softmax(with_first_class(z))), shares
    is_reached = y[:, None] <= np.arange(z.shape[1])
    ranked = (np.square(own.cumsum(axis=-1)[..., :-1] - is_reached).mean(axis=1) for own in each)
    more = _by_bucket(bucket, w, *ranked, *(abs(own.argmax(axis=-1) - y) for own in each))
    return replace(tally, sums=np.c_[tally.sums, more[:, LOSS:]])


def tally_classes(
    z: Array,
    y: Array,
    w: Array,
    bucket: Array,
    shares: Array,
    threshold: float,
    step: float = 0.0,
    ranked: Array | None = None,
) -> Tally:
    """The baseline predicts the class `shares`, which may differ by row.

    Log odds are rounded to any `step`.
    To rank only a sample, `ranked` gives how many rows each stands for: 0 if it is left out.
    """
    margins, y = with_first_class(z), y.astype(np.intp)
    count = margins.shape[1]
    log_chances = log_softmax(margins)
    actual = y[:, None] == np.arange(count)
    given = shares[y] if shares.ndim == 1 else shares[actual]
    halved = 2 if count == 2 else 1  # with two classes, the Brier score counts only one of them
    sums = _by_bucket(
        bucket,
        w,
        -log_chances[actual],
        -np.log(np.maximum(given, 1e-300)),
        np.square(np.exp(log_chances) - actual).sum(axis=1) / halved,
        (1 - 2 * given + np.vecdot(shares, shares)) / halved,
        y == shares.argmax(axis=-1),
    )
    pairs = y * count + decide(z, threshold)
    confusion = np.bincount(bucket * count**2 + pairs, w, BUCKETS * count**2)
    squares = np.bincount(pairs, w**2, count**2).reshape(count, count)
    if ranked is not None:
        margins, bucket, actual, w = (a[ranked > 0] for a in (margins, bucket, actual, w * ranked))
    rankings = []
    for label in range(count == 2, count):
        log_odds = margins[:, label] - np.logaddexp.reduce(np.delete(margins, label, 1), axis=1)
        # Equal rows must tie, though their last bit depends on their place in a block.
        log_odds = np.round(log_odds / step) * step if step else np.round(log_odds, 12)
        rankings.append(Ranking.of(log_odds, bucket, actual[:, label], w))
    return Tally(len(y), sums, confusion.reshape(-1, count, count), squares, Rankings(rankings))
