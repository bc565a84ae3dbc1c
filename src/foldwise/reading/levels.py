"""Which labels are one level, the order of levels, and finding a label among them."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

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
            both = pl.DataFrame({"number": numbers, "label": labels})
            return both.sort("number", "label")["label"].to_list()
        return sorted(labels)


class LevelLookup:
    """Finds each label's position among `levels`; len(levels) for one that is not there.

    `exact` holds the levels that only their case tells apart, and `positions` the others, by
    their `label_key`. A key that is not there is tried again without its full-width characters.
    """

    def __init__(self, levels: Sequence[str | None]) -> None:
        self.unseen = len(levels)
        self.missing = levels.index(None) if None in levels else self.unseen
        self._levels = levels

    @cached_property
    def _own(self) -> dict[str, int]:
        return {text: i for i, text in enumerate(self._levels) if text is not None}

    @cached_property
    def _keyed(self) -> tuple[dict[str, int], dict[str, int]]:
        """Made only if some label is not spelled as its level is."""
        keyed = [(i, text, label_key(text)) for text, i in self._own.items()]
        uses = Counter(key for _, _, key in keyed)
        own = {key: i for i, _, key in keyed if uses[key] == 1}
        exact = {text: i for i, text, key in keyed if uses[key] > 1}
        return exact, _in_narrow_letters(own, uses) | own | _with_other_zeros(own)

    @property
    def exact(self) -> dict[str, int]:
        return self._keyed[0]

    @property
    def positions(self) -> dict[str, int]:
        return self._keyed[1]

    @cached_property
    def _as_spelled(self) -> tuple[pl.Enum, Array]:
        return pl.Enum(list(self._own)), np.array([*self._own.values(), self.missing], np.int32)

    def position(self, label: str) -> int:
        return self._position(label, label_key(label))

    def _position(self, spelling: str, key: str) -> int:
        if (found := self.exact.get(spelling, self.positions.get(key))) is not None:
            return found
        return self.positions.get(narrowed(key), self.unseen)

    def __call__(self, column: pl.Series) -> Array:
        labels, (kind, positions) = unnamed(column).cast(pl.String), self._as_spelled
        codes = labels.cast(kind, strict=False).to_physical().cast(pl.Int32)
        found = positions[codes.fill_null(-1).to_numpy()]
        if codes.null_count() > labels.null_count():
            others = codes.is_null()
            found[others.to_numpy()] = self._by_key(labels.filter(others))
        return np.asarray(found)

    def _by_key(self, labels: pl.Series) -> Array:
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
