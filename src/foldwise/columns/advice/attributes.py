"""Finding subjects that no column names, by the attributes that all their rows repeat.

Sixty shops' sizes and ages come in sixty combinations, where unrelated columns would make far
more. Curves can then tell the shops apart and learn each one's target by heart.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from foldwise.columns.numeric.sample import RowSample
from foldwise.columns.outcome import Outcome
from foldwise.messages import say
from foldwise.notes import Note, listed
from foldwise.numerics.arrays import Array

_FEWEST_VALUES, _FEWEST_SUBJECTS = 8, 15  # fewer are categories, which new rows will share
_FEWEST_ROWS_EACH = 3
_FEWER_THAN_CHANCE = 3  # the combinations of two unrelated columns, over those of two attributes
_LEAST_ROUGHNESS = 0.2  # 1 for unrelated columns, and near 0 if one is a curve of the other
_LEAST_LIKENESS = 0.1  # the correlation of a subject's residuals
_CHANCE = 0.001
_MOST_COLUMNS = 20


def repeated_attributes(names: Sequence[str], sample: RowSample, outcome: Outcome) -> list[Note]:
    """No note unless each subject's target also differs by more than straight effects explain."""
    rows = len(sample.hashes)
    ranks = {
        name: rank
        for name, line in zip(names, sample.matrix(names), strict=True)
        if _FEWEST_VALUES <= _count(rank := _ranks(line)) <= rows / _FEWEST_ROWS_EACH
    }
    finest = sorted(ranks, key=lambda name: -_count(ranks[name]))[:_MOST_COLUMNS]
    for a, b in itertools.combinations(finest, 2):
        if not _go_together(ranks[a], ranks[b]):
            continue
        subject = _joint(ranks[a], ranks[b])
        # Two subjects may tie in a pair of rounded columns.
        own = [n for n in ranks if _count(_joint(subject, ranks[n])) <= 1.2 * _count(subject)]
        y = outcome.encode(sample[outcome.atom.column], str)
        if outcome.classes:
            y = 1.0 * (y == np.bincount(y).argmax())
        if _are_alike(subject, sample.matrix(own), y):
            message = say(
                "The rows repeat about {count:,} combinations of {columns}, as if these described "
                "subjects, such as shops, with several rows each. A model can learn each subject "
                "by heart, and then looks better and surer than it is for new ones. Give --group "
                "a column that names the subject.",
                count=_count(subject),
                columns=listed(own),
            )
            return [Note("repeated_subject", message, tuple(own))]
    return []


def _ranks(values: Array) -> Array:
    return np.asarray(np.unique(values, return_inverse=True)[1])


def _count(ranks: Array) -> int:
    return int(ranks.max()) + 1


def _joint(a: Array, b: Array) -> Array:
    return _ranks(a * _count(b) + b)


def _go_together(a: Array, b: Array) -> bool:
    """Whether they come in few combinations, and neither is a smooth function of the other."""
    first = np.sort(np.unique(_joint(a, b), return_index=True)[1])
    unrelated = _count(_joint(a, np.roll(b, 1)))  # the sample's order is random
    return _FEWEST_SUBJECTS <= len(first) <= unrelated / _FEWER_THAN_CHANCE and all(
        np.square(np.diff(v[np.argsort(u, kind="stable")])).mean() > _LEAST_ROUGHNESS * 2 * v.var()
        for u, v in itertools.permutations([a[first], b[first]])
    )


def _are_alike(subject: Array, columns: Array, y: Array) -> bool:
    """The F test of the subjects, after straight effects of their (columns, rows)."""
    from scipy.special import fdtrc

    x = np.vstack([np.ones(len(y)), np.nan_to_num(columns), np.isnan(columns)]).T
    x /= np.abs(x).max(axis=0).clip(1e-300)
    b, _, rank, _ = np.linalg.lstsq(x, y, rcond=None)
    residuals, sizes = y - x @ b, np.bincount(subject)
    means = np.bincount(subject, residuals) / sizes
    between, within = sizes @ np.square(means), np.square(residuals - means[subject]).sum()
    df_between, df_within = len(sizes) - rank, len(y) - len(sizes)
    if df_between < 1 or between <= 1e-12 * len(y) * y.var():
        return False
    with np.errstate(divide="ignore"):
        f = between / df_between / (within / df_within)
    least = 1 + sizes.mean() * _LEAST_LIKENESS / (1 - _LEAST_LIKENESS)
    return bool(f > least and fdtrc(df_between, df_within, f) < _CHANCE)
