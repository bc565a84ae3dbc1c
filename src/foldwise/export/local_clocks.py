"""SQL and ONNX read times in UTC. This moves them to the clock that a model was trained on."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from foldwise.columns.inputs import Input, NumberInput
from foldwise.errors import InputError
from foldwise.model.schema import ModelData
from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import Ops, V, line

_DAY = 86_400_000  # in milliseconds
_DAYS = np.arange(-25_567, 47_482)  # from 1900 to 2099
_NO_DATE = 1e9  # an unreadable cell is a huge number, which must stay as it is


def has_local_clock(model: ModelData, entry: Input) -> bool:
    """Whether these are times that the model does not take in UTC."""
    clock = model.notations.get(entry.column)
    return bool(isinstance(entry, NumberInput) and clock and clock.local and clock.is_zoned)


def on_local_clock(ops: Ops[V], days: V, model: ModelData, name: str) -> V:
    clock = model.notations[name]
    if clock.zone:
        changes, offsets = _changes(clock.zone)
    elif len(clock.offsets) == 1:
        changes, offsets = [], [60_000 * clock.offsets[0]]
    else:
        raise InputError.saying(
            "The model takes parts of '{name}' on its local clock, which has several offsets, and "
            "SQL and ONNX read times in UTC. To export it, store '{name}' with a named time zone, "
            "or as local times with no offset, and fit again.",
            name=name,
        )

    def offset(changes: Sequence[float], offsets: Sequence[float]) -> V | float:
        if not changes:
            return offsets[0]
        half = len(changes) // 2
        return ops.where(
            ops.operate(days, "<", (changes[half] - 0.5) / _DAY),
            offset(changes[:half], offsets[: half + 1]),
            offset(changes[half + 1 :], offsets[half + 1 :]),
        )

    # In whole milliseconds, so that midnight does not round to the day before.
    local = ops.operate(
        ops.call("floor", line(ops, days, _DAY, 0.5)), "+", offset(changes, offsets)
    )
    is_date = ops.operate(ops.call("abs", days), "<", _NO_DATE)
    return ops.where(is_date, ops.operate(local, "/", _DAY), days)


def _changes(zone: str) -> tuple[list[float], list[float]]:
    """The moments at which a zone's offset changes, and the offsets before, between and after."""

    def offset_at(moments: Array) -> Array:
        there = pl.Series(moments).cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(zone)
        return np.asarray(there.dt.replace_time_zone(None).dt.epoch("ms").to_numpy() - moments)

    daily = offset_at(_DAYS * _DAY)
    last = np.flatnonzero(np.diff(daily))
    before, after = _DAYS[last] * _DAY, _DAYS[last + 1] * _DAY
    while (after - before > 1).any():
        middle = (before + after) // 2
        is_before = offset_at(middle) == daily[last]
        before, after = np.where(is_before, middle, before), np.where(is_before, after, middle)
    return after.astype(float).tolist(), daily[np.r_[0, last + 1]].astype(float).tolist()
