"""From a model's margins to a tally of its scores, for folds, test rows and new rows alike."""

from dataclasses import dataclass

from foldwise.metrics.tally import Tally, bucket_of, tally_classes, tally_numbers
from foldwise.model.prediction import back_transform
from foldwise.model.schema import Target
from foldwise.numerics.arrays import Array


@dataclass(frozen=True)
class Scorer:
    """Scores one model in the units of `target.column`."""

    target: Target
    baseline: Array  # what it is compared with: the training mean, or each class's share
    step: float = 0.0  # log odds are rounded to this before they are ranked

    def tally(
        self, z: Array, y: Array, w: Array, clusters: Array, ranked: Array | None = None
    ) -> Tally:
        """`z` is measured against the first class, and `y` is a number or a class's position."""
        target, bucket = self.target, bucket_of(clusters)
        if target.classes:
            how = target.threshold, self.step, ranked
            return tally_classes(z, y, w, bucket, self.baseline, *how)
        return tally_numbers(back_transform(target, z[:, 0]), y, w, bucket, self.baseline[0])
