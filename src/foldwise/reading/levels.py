"""Which labels are one level, the order of levels, and finding a label among them."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from foldwise.numerics.arrays import Array
from foldwise.reading.names import all_narrowed, label_key, label_keys, narrowed, unnamed


@dataclass(frozen=True)
class LevelRule:
    """What the data, or the user, declares about one column's labels."""

    order: tuple[str, ...] = ()
    keeps_case: bool = False

    def keys(self, labels: pl.Series) -> pl.Series:
        """Labels with the same key are one level."""
        return labels.cast(pl.String) if self.keeps_case else all_narrowed(label_keys(labels))

    def levels(self, counts: pl.DataFrame) -> tuple[list[str], list[str]]:
        """From each `spelling` and its `rows`: the levels in order, and the spellings merged away.

        A level takes its commonest spelling. If case is all that varies, it must be meant.
        """
        ranked = counts.sort(["rows", "spelling"], descending=[True, False])["spelling"]
        is_first = self.keys(ranked).is_first_distinct()
        if is_first.sum() == 1:
            return self.in_order(ranked), []
        return self.in_order(ranked.filter(is_first)), sorted(ranked.filter(~is_first))

    def in_order(self, labels: pl.Series) -> list[str]:
        """In declared order, else by value if all are numbers, else by code point."""
        if self.order:
            place = {label: position for position, label in enumerate(self.order)}
            return sorted(labels, key=lambda label: (place.get(label, len(place)), label))
        numbers = labels.cast(pl.Float64, strict=False)
        if numbers.is_finite().fill_null(False).all():
            return [label for _, label in sorted(zip(numbers, labels, strict=True))]
        return sorted(labels)


class LevelLookup:
    """Finds each label's position among `levels`; len(levels) for one that is not there.

    `exact` holds the levels that only their case tells apart, and `positions` the others, by
    their `label_key`. A key that is not there is tried again without its full-width characters.
    """

    def __init__(self, levels: Sequence[str | None]) -> None:
        self.unseen = len(levels)
        self.missing = levels.index(None) if None in levels else self.unseen
        keyed = [(i, text, label_key(text)) for i, text in enumerate(levels) if text is not None]
        uses = Counter(key for _, _, key in keyed)
        self.exact = {text: i for i, text, key in keyed if uses[key] > 1}
        own = {key: i for i, _, key in keyed if uses[key] == 1}
        self.positions = _in_narrow_letters(own, uses) | own | _with_other_zeros(own)

    def position(self, label: str) -> int:
        return self._position(label, label_key(label))

    def _position(self, spelling: str, key: str) -> int:
        if (found := self.exact.get(spelling, self.positions.get(key))) is not None:
            return found
        return self.positions.get(narrowed(key), self.unseen)

    def __call__(self, column: pl.Series) -> Array:
        labels = unnamed(column).cast(pl.String)
        spellings = labels.unique().drop_nulls()
        found = [
            self._position(spelling, key)
            for spelling, key in zip(spellings, label_keys(spellings), strict=True)
        ]
        positions = np.array([*found, self.missing], dtype=np.int32)
        codes = labels.cast(pl.Enum(spellings)).to_physical().cast(pl.Int32).fill_null(-1)
        return np.asarray(positions[codes.to_numpy()])


def _in_narrow_letters(positions: dict[str, int], keys: Collection[str]) -> dict[str, int]:
    """The narrow form of each key, unless it could mean another of the `keys` too."""
    uses = Counter(map(narrowed, keys))
    return {narrow: i for key, i in positions.items() if uses[narrow := narrowed(key)] == 1}


def _with_other_zeros(positions: dict[str, int]) -> dict[str, int]:
    """A spreadsheet turns the code 02134 into 2134, in the training table or in the new one."""
    codes = {key: key.lstrip("0") or "0" for key in positions if key.isascii() and key.isdigit()}
    uses, width = Counter(codes.values()), max(map(len, codes), default=0)
    return {
        spelling: positions[code]
        for code, bare in codes.items()
        if uses[bare] == 1
        for spelling in (bare, bare.zfill(width))
    }
