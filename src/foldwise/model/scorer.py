"""From a model's margins to a tally of its scores, for folds, test rows and new rows alike."""

from dataclasses import dataclass

import numpy as np

from foldwise.families import Family
from foldwise.metrics.tally import Tally, bucket_of, tally_classes, tally_deviance, tally_numbers
from foldwise.model.prediction import back_transform
from foldwise.model.schema import Target
from foldwise.numerics.arrays import Array


@dataclass(frozen=True)
class Scorer:
    """Scores one model in the units of `target.column`."""

    family: Family
    target: Target
    baseline: Array  # what it is compared with: the training mean, or each class's share
    step: float = 0.0  # log odds are rounded to this before they are ranked

    def tally(
        self,
        z: Array,
        y: Array,
        w: Array,
        clusters: Array,
        ranked: Array | None = None,
        offset: Array | None = None,
    ) -> Tally:
        """`z` is measured against the first class, and `y` is a number or a class's position.

        `z` includes any `offset`, which moves the baseline too, unless the target is transformed.
        """
        family, target, bucket = self.family, self.target, bucket_of(clusters)
        if family.has_deviance:
            null = family.link(self.baseline) + (np.zeros_like(z) if offset is None else offset)
            return tally_deviance(family, z, y, w, bucket, null)
        baseline = self.baseline
        if offset is not None and target.transform is None:
            baseline = family.mean(family.link(baseline) + offset)
        if target.classes:
            return tally_classes(z, y, w, bucket, baseline, target.threshold, self.step, ranked)
        return tally_numbers(
            back_transform(target, family.mean(z[:, 0])), y, w, bucket, baseline[..., 0]
        )
