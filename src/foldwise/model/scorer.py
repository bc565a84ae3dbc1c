"""From a model's margins to a tally of its scores, for folds, test rows and new rows alike."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.families import Family
from foldwise.metrics.ordering import Ordering
from foldwise.metrics.tally import (
    Tally,
    bucket_of,
    tally_classes,
    tally_deviance,
    tally_numbers,
    tally_quantile,
    with_order,
)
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
        `ranked` thins the rows that are put in order, as in `tally_classes`.
        """
        family, target, bucket = self.family, self.target, bucket_of(clusters)
        baseline, has_offset = self.baseline, offset is not None and target.transform is None
        if has_offset and not family.has_deviance:
            baseline = family.mean(family.margins_at(baseline) + offset)
        if target.classes:
            z = family.natural(z)
            tally = tally_classes(z, y, w, bucket, baseline, target.threshold, self.step, ranked)
            if family.task == "ordinal":
                tally = with_order(tally, z, y, w, bucket, baseline)
        elif target.quantile:
            predictions = self._predicted(z), baseline[..., 0]
            tally = tally_quantile(target.quantile, *predictions, y, w, bucket)
        else:
            if family.has_deviance:
                null = family.margins_at(baseline) + (
                    np.zeros_like(z) if offset is None else offset
                )
                tally = tally_deviance(family, z, y, w, bucket, null)
            else:
                tally = tally_numbers(self._predicted(z), y, w, bucket, baseline[..., 0])
            if ranked is not None:
                kept = np.flatnonzero(ranked)
                z, y, w, bucket = z[kept], y[kept], w[kept] * ranked[kept], bucket[kept]
                offset = None if offset is None else offset[kept]
            tally = replace(tally, ordering=self._ordering(z, y, w, bucket, offset))
        # Under a log link an offset counts as exposure, and so takes no part in the order.
        ranks = has_offset and not (family.has_deviance and family.has_log_link)
        return replace(tally, baseline_ranks=ranks and offset is not None and bool(offset.any()))

    def _predicted(self, z: Array) -> Array:
        return back_transform(self.target, self.family.mean(z[:, 0]))

    @np.errstate(all="ignore")  # a score that overflows is left out
    def _ordering(
        self, z: Array, y: Array, w: Array, bucket: Array, offset: Array | None
    ) -> Ordering:
        family, predicted = self.family, self._predicted(z)
        link, power, centre, key, log_exposure = "identity", 0.0, self.baseline, predicted, None
        if family.has_deviance:
            own = family.distribution.link
            link, power, centre, key = own.name, family.power, own(centre), family.natural(z[:, 0])
            if family.has_log_link and offset is not None:
                key, log_exposure = key - offset[:, 0], offset[:, 0]
        return Ordering.of(link, power, centre.item(), key, predicted, y, w, bucket, log_exposure)
