"""What a text adds to the margins, and the words that it owes that to."""

import re
from functools import cached_property

import numpy as np
import polars as pl

from foldwise.columns.inputs import TextInput
from foldwise.columns.words import weighted_words
from foldwise.numerics.arrays import Array, Sparse

_NAMED, _WEIGHED = 3, 12  # for one reason


class Text:
    def __init__(self, entry: TextInput, margins: int) -> None:
        self.entry, self.margins = entry, margins

    @cached_property
    def weights(self) -> Array:
        """(words, margins)"""
        if not self.entry.weights:
            return np.zeros((len(self.entry.words), self.margins))
        return np.transpose(self.entry.weights)

    def read(self, column: pl.Series) -> Sparse:
        return weighted_words(column, self.entry.words, self.entry.rarities)

    def effect(self, words: Sparse) -> Array:
        """(rows, margins), for the rows that were `read`."""
        return np.asarray(words @ self.weights - (self.entry.means or 0))

    @cached_property
    def shares(self) -> Array:
        """Of the training rows that have each word."""
        return np.asarray(np.exp(1 - np.array(self.entry.rarities)))

    @cached_property
    def word_effects(self) -> Array:
        """(words, margins): what a word adds to a text of the usual length."""
        rarities = np.array(self.entry.rarities)
        return np.asarray(self.weights * rarities[:, None] / np.sqrt(self.shares @ rarities**2))

    @cached_property
    def margin(self) -> int:
        """The one that the words move most."""
        return int(np.argmax(self.shares @ np.square(self.word_effects)))

    def strongest(self, way: int, count: int) -> list[int]:
        """The words that most raise (+1) or lower (−1) that margin, over all the rows."""
        spreads = np.sqrt(np.abs(self.shares * (1 - self.shares)))
        sizes = way * self.word_effects[:, self.margin] * spreads
        return self._distinct(np.arange(len(sizes)), sizes, count, 20 * count)

    def behind(self, words: Sparse, row: int, contrast: Array) -> list[str]:
        """The words of one row that do most to raise this contrast of the margins."""
        span = slice(*words.indptr[row : row + 2])
        places = words.indices[span]
        sizes = words.data[span] * (self.weights[places] @ contrast)
        return [self.entry.words[at] for at in self._distinct(places, sizes, _NAMED, _WEIGHED)]

    @cached_property
    def _is_readable(self) -> Array:
        """Two syllables from the middle of Korean words mean nothing to a reader."""
        longer = [word for word in self.entry.words if re.fullmatch("[가-힣]{3,}", word)]
        inner = {word[at : at + 2] for word in longer for at in range(1, len(word) - 1)}
        inner -= {word[:2] for word in longer}
        inner -= {part for word in self.entry.words if " " in word for part in word.split()}
        return np.array([word not in inner for word in self.entry.words], bool)

    def _distinct(self, places: Array, sizes: Array, count: int, weighed: int) -> list[int]:
        """Of a word, its pieces and its pairs, only one is named; a whole word, if there is one."""
        sizes = sizes * self._is_readable[places]
        order = np.argsort(-sizes, kind="stable")[:weighed]
        named: list[int] = []
        for at in places[order[sizes[order] > 0]].tolist():
            word = self.entry.words[at].rstrip("-")
            others = [self.entry.words[other].rstrip("-") for other in named]
            alike = [k for k, other in enumerate(others) if word in other or other in word]
            if not alike:
                named.append(at)
            elif self.entry.words[named[alike[0]]].endswith("-") and " " not in word:
                named[alike[0]] = at
        return named[:count]
