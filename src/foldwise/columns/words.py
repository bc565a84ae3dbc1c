"""Free text as words, pairs of words and pieces of words, weighted by TF-IDF."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl

from foldwise.columns.atoms import Atom, Formula
from foldwise.columns.profile import Profile
from foldwise.numerics.arrays import Sparse

# In these scripts no space ends a word, so each character counts as one.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTERS = rf"[\p{{L}}\p{{M}}\p{{N}}--[{_UNSPACED}\p{{Hangul}}]]+"
_WORD = rf"[[{_UNSPACED}]&&\p{{L}}]\p{{M}}*|\p{{Hangul}}+|{_LETTERS}(?:'{_LETTERS})?"
_STEM = 4  # letters; words that begin alike often differ only in their endings
# Free text has this many different cells, and they are this share of all. Otherwise it is a label.
_FEWEST_TEXTS, _LEAST_DISTINCT = 50, 0.1
_FEWEST_WORDS = 3  # in the average text; a name or a place has two
_LEAST_SHARED = 0.5  # of its words are found in other texts too, as those of codes are not


def _words(texts: pl.Series) -> pl.LazyFrame:
    """`row` and `word`, in the order of reading."""
    plain = pl.col("word").str.normalize("NFKC").str.to_lowercase().str.replace_all("’", "'")
    rows = pl.LazyFrame({"word": texts.cast(pl.String)}).with_row_index("row")
    return rows.with_columns(plain.str.extract_all(_WORD)).explode("word").drop_nulls()


def tokens(texts: pl.Series) -> pl.DataFrame:
    """`row` and `word`, for each time that a word, a pair or a piece occurs."""
    words, word = _words(texts).collect().lazy(), pl.col("word")
    follows = pl.col("row") == pl.col("row").shift(-1)
    is_unspaced, length = word.str.contains(f"^[{_UNSPACED}]"), word.str.len_chars()
    space = pl.when(is_unspaced & is_unspaced.shift(-1)).then(pl.lit("")).otherwise(pl.lit(" "))
    pairs = words.with_columns(word=pl.when(follows).then(word + space + word.shift(-1)))
    stems = words.filter(word.str.contains(rf"^[\p{{L}}\p{{M}}--\p{{Hangul}}]{{{_STEM}}}"))
    # Korean joins endings and other words on, so each two syllables count, and the first alone.
    korean = words.filter(word.str.contains(r"^\p{Hangul}{2}"))
    longer = korean.filter(length > 2)
    each = [
        words,
        pairs.drop_nulls(),
        stems.with_columns(word.str.head(_STEM) + "-"),
        korean.with_columns(word.str.head(1) + "-"),
        *(
            longer.with_columns(word.str.slice(start).str.extract_all("..")).explode("word")
            for start in (0, 1)
        ),
    ]
    return pl.concat(each).collect()


def weighted_words(texts: pl.Series, words: Sequence[str], rarities: Sequence[float]) -> Sparse:
    """(rows, words): (1 + log count) · rarity. A row with any of the words has the length 1."""
    from scipy import sparse  # a model with no text predicts without it

    place = pl.col("word").cast(pl.Enum(words), strict=False).to_physical()
    found = tokens(texts).with_columns(place).drop_nulls()
    at = tuple(found[name].cast(pl.Int32).to_numpy() for name in ("row", "word"))
    x = sparse.csr_array((np.ones(len(found)), at), (len(texts), len(words)))
    x.data = (1 + np.log(x.data)) * np.asarray(rarities, float)[x.indices]
    x.data /= np.repeat(np.sqrt(x.power(2).sum(axis=1)), np.diff(x.indptr))
    return x


def is_free_text(sample: pl.Series, distinct: int, present: int) -> bool:
    """From a sample of a column's cells, and the counts of all of them."""
    if distinct < max(_FEWEST_TEXTS, _LEAST_DISTINCT * present):
        return False
    texts = sample.drop_nulls().unique()
    lengths = texts.str.count_matches(rf"[{_UNSPACED}]{{1,3}}|\p{{L}}[^\s{_UNSPACED}]*").to_numpy()
    if not len(texts) or lengths.mean() < _FEWEST_WORDS:
        return False
    words = _words(texts).filter(pl.col("word").str.contains(r"^\D+$")).unique().collect()["word"]
    is_shared = words.is_duplicated().to_numpy()
    return bool(len(words) >= 2 * len(texts) and is_shared.mean() >= _LEAST_SHARED)


def with_texts(formula: Formula, profile: Profile, labels: Collection[str]) -> Formula:
    """With each column of free text read as words, unless the user said that it holds `labels`."""

    def read(atom: Atom) -> Atom:
        found = profile.labels.get(atom.column)
        if found is None or atom.as_words or atom.column in labels or atom.baseline is not None:
            return atom
        is_text = is_free_text(profile.sample[atom.column], found.spellings, found.present)
        return msgspec.structs.replace(atom, as_words=is_text)

    return replace(formula, terms=tuple(tuple(map(read, term)) for term in formula.terms))
