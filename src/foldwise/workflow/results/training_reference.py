"""Summarising the sample of training rows, for drift and for the reasons of a prediction."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from foldwise.columns.inputs import NumberInput, TextInput
from foldwise.inference.importance import UsedRows
from foldwise.model.evaluator import Evaluator, Rows, effect_name
from foldwise.model.review.drift import predicted_values
from foldwise.model.review.reference import Bins, Reference
from foldwise.model.schema import ModelData
from foldwise.numerics.arrays import Array

_FEWEST_IN_BIN = 5  # rows, so that no bin describes one of them
_MOST_WITH_TENTHS = 1000  # columns; more get fifths, which halves their part of the file
_CELLS_AT_ONCE = 500_000


def summarise_training(model: ModelData, sample: UsedRows, weighted_by: str | None) -> Reference:
    w = sample.with_trials(model).weights
    used = slice(None) if (w > 0).all() else w > 0
    w = w[used] / w[used].sum()
    rows = Rows(len(w), [sample.values(model, at)[used] for at in range(len(model.inputs))])
    numbers = {
        entry: x
        for entry, x in zip(model.features, rows.values, strict=False)
        if isinstance(entry, NumberInput)
    }
    texts = {
        entry.name: next(bin_numbers([x[:, 0]], w, 10))
        for entry, x in zip(model.features, rows.values, strict=False)
        if isinstance(entry, TextInput)
    }
    bins = bin_numbers(list(numbers.values()), w, 10 if len(numbers) <= _MOST_WITH_TENTHS else 5)
    evaluator = Evaluator(model)
    predicted = predicted_values(model, _margins(evaluator, rows))
    return Reference(
        round(float(1 / (w @ w)), 1),
        {
            entry.name: _flag_bins(entry, x, sampled.shares[-1]) or sampled
            for (entry, x), sampled in zip(numbers.items(), bins, strict=True)
        }
        | texts,
        tuple(bin_numbers(predicted, w, 10)),
        weighted_by,
        _averages(evaluator, rows, w),
        round(float(model.rows / len(w) / (w @ w)), 1),
    )


def _flag_bins(entry: NumberInput, x: Array, missing: float) -> Bins | None:
    """A number with two values has their exact shares in its mean, however rare one is."""
    low, high = entry.range or (0, 0)
    if not (low < entry.mean < high and ((x == low) | (x == high) | np.isnan(x)).all()):
        return None
    share = (entry.mean - low) / (high - low)
    shares = (float(f"{part * (1 - missing):.6g}") for part in (1 - share, share))
    return Bins((low / 2 + high / 2,), (*shares, missing))


def _margins(evaluator: Evaluator, rows: Rows) -> Array:
    """The terms of single numbers are matrix products, on a few rows at a time."""
    terms, parts = evaluator.number_terms, []
    if not terms.inputs:
        return evaluator.margins(rows)
    step = max(250, _CELLS_AT_ONCE // len(terms.inputs))
    for start in range(0, rows.count, step):
        run = np.array([rows.values[at][start : start + step] for at in terms.inputs], float).T
        parts.append(terms.apply([run], len(run))[0])
    return evaluator.margins(Rows(rows.count, rows.values, np.concatenate(parts)))


def _averages(evaluator: Evaluator, rows: Rows, w: Array) -> dict[str, tuple[float, ...]]:
    """Of every effect but a lone straight term or label, whose inputs give their exact means."""
    model, groups = evaluator.model, evaluator.groups
    names = [group.effect(model) for group in groups]
    uses = Counter(names + [effect_name(model, (a.input for a in s.axes)) for s in model.shapes])
    sums: dict[str, Array] = {}
    if model.shapes:
        shapes = Evaluator(replace(model, terms=(), offsets=()))
        sums = {name: w @ part for name, part in shapes.contributions(rows).items()}
    weights = np.array([term.weight for term in model.terms])
    for name, group in zip(names, groups, strict=True):
        factors = [(f.kind, f.index) for f in group.numeric] + [("level", 0)] * len(group.labels)
        if uses[name] > 1 or factors not in ([], [("power", 1)], [("level", 0)]):
            part = evaluator.share(rows, group, group.table(model, weights))
            sums[name] = sums.get(name, 0) + w @ part
    return {
        name: tuple(float(f"{mean:.8g}") for mean in means)
        for name, means in sums.items()
        if np.isfinite(means).all()
    }


def bin_numbers(columns: Sequence[Array], w: Array, count: int) -> Iterator[Bins]:
    """Up to `count` bins of each column. The weights add up to 1."""
    count = max(1, min(count, len(w) // (2 * _FEWEST_IN_BIN)))
    step = max(1, _CELLS_AT_ONCE // len(w))
    for start in range(0, len(columns), step):
        x = np.array(columns[start : start + step], float)
        edges = np.c_[np.sort(_edges(x, count)), np.full(len(x), np.inf)]
        rows, shares = np.zeros(edges.shape), np.zeros(edges.shape)
        for at, edge in enumerate(edges.T):
            is_below = x <= edge[:, None]
            rows[:, at] = is_below.sum(axis=1, dtype=np.int32)
            shares[:, at] = is_below @ w if np.ptp(w) else rows[:, at] / len(w)
        yield from map(_without_thin_bins, edges.tolist(), rows.tolist(), shares.tolist())


@np.errstate(all="ignore")
def _edges(x: Array, count: int) -> Array:
    """(columns, count − 1): round numbers near the quantiles, or NaN. None splits equal values."""
    ordered = np.sort(x, axis=1)  # missing values come last
    known = len(x.T) - np.isnan(x).sum(axis=1, keepdims=True)
    wanted = known * np.arange(1, count) // count

    def value(places: Array) -> Array:
        return np.take_along_axis(ordered, places.clip(0, (known - 1).clip(0)), axis=1)

    cuts, reach = wanted.copy(), (known // 100).clip(_FEWEST_IN_BIN)
    for column in np.flatnonzero((value(wanted - 1) == value(wanted)).any(axis=1)):
        cuts[column] = _cuts_between_ties(ordered[column, : known[column, 0]], count)
        reach[column] = _FEWEST_IN_BIN
    digit = np.floor(np.log10((value(cuts + reach - 1) - value(cuts - reach)) / 2))
    middle, unit = (value(cuts - 1) + value(cuts)) / 2, 10 ** abs(digit)
    # Dividing by a power of ten gives the double nearest to a short decimal.
    edges = np.where(digit < 0, (middle * unit).round() / unit, (middle / unit).round() * unit)
    return np.asarray(edges + 0.0)


def _cuts_between_ties(ordered: Array, count: int) -> Array:
    """A value that fills a bin has one to itself, and the other values share the bins left over."""
    starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])
    lengths = np.diff(starts, append=len(ordered))
    is_common = lengths * count >= len(ordered)
    cuts = np.setdiff1d([starts[is_common], (starts + lengths)[is_common]], [0, len(ordered)])
    others = np.repeat(starts[~is_common], lengths[~is_common])  # where each one's run starts
    bins = min(count - len(cuts), len(others) // _FEWEST_IN_BIN)
    cuts = np.union1d(cuts, others[len(others) * np.arange(1, bins) // max(bins, 1)])
    # There may be too few, and then some come twice; or too many.
    return np.asarray(cuts[np.arange(count - 1) * len(cuts) // (count - 1)] if len(cuts) else 0)


def _without_thin_bins(edges: list[float], rows: list[float], shares: list[float]) -> Bins:
    """`rows` and `shares` are those up to each edge. The last edge is infinite."""
    kept, through, passed = [], [0.0], 0.0
    for edge, count, share in zip(edges, rows, shares, strict=True):
        if passed + _FEWEST_IN_BIN <= count <= rows[-1] - _FEWEST_IN_BIN:
            kept.append(edge)
            through.append(share)
            passed = count
    ends = [*through[1:], shares[-1], 1.0]
    in_bins = (round(abs(end - start), 4) for start, end in zip([0.0, *ends], ends, strict=False))
    return Bins(tuple(kept), tuple(in_bins))
