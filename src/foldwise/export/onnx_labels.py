"""Labels matched by regular expressions: ONNX cannot trim text, and needs a locale for case."""

from collections.abc import Callable, Iterable, Iterator

from foldwise.export.spellings import (
    DOTTED_CAPITAL,
    SPACES,
    Spellings,
    cases,
    decomposed,
    is_code,
)
from foldwise.reading.cells.vocabulary import ZERO_DECIMALS

# Keeps a pattern well within the memory that RE2 allows it.
_MOST_CHARACTERS = 4_000


def key_patterns(spellings: Spellings) -> Iterator[tuple[str, int]]:
    return _patterns(spellings.keys, spellings.other, _key)


def exact_patterns(spellings: Spellings) -> Iterator[tuple[str, int]]:
    return _patterns(spellings.exact, spellings.other, _letters)


def _patterns(
    positions: dict[str, int], other: int, spell: Callable[[str], str]
) -> Iterator[tuple[str, int]]:
    """Patterns with amounts. Those that match a cell add up to its position, less `other`.

    Each pattern covers many levels: those in a batch whose distance from `other` has one bit set.
    """
    for batch in _batches(positions):
        patterns = [(spell(key), positions[key] - other) for key in batch]
        distances = [abs(distance) for _, distance in patterns]
        sign = 1 if other < 0 else -1
        least = min(distances)
        yield _padded(pattern for pattern, _ in patterns), sign * least
        for bit in range((max(distances) - least).bit_length()):
            chosen = [pattern for pattern, by in patterns if (abs(by) - least) >> bit & 1]
            if chosen:
                yield _padded(chosen), sign * (1 << bit)


def missing_pattern(spellings: Spellings) -> str:
    return _padded(map(_literal, ["", *spellings.missing_words]))


def _batches(keys: Iterable[str]) -> Iterator[list[str]]:
    batch, size = [], 0
    for key in keys:
        batch.append(key)
        size += len(key) + 1
        if size > _MOST_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _literal(text: str) -> str:
    return "".join(char if char.isalnum() else f"\\x{{{ord(char):x}}}" for char in text)


def _either(patterns: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(patterns))
    return distinct[0] if len(distinct) == 1 else f"(?:{'|'.join(distinct)})"


def _padded(patterns: Iterable[str]) -> str:
    spaces = f"[{_literal(SPACES)}]*"
    return spaces + _either(patterns) + spaces


def _key(key: str) -> str:
    if is_code(key):
        return f"{key}(?:{ZERO_DECIMALS})?"
    dotted = DOTTED_CAPITAL.lower()
    letters = [_letters(cases(part)) for part in key.split(dotted)]
    return _either([_letters(cases(dotted)), DOTTED_CAPITAL]).join(letters)


def _letters(places: Iterable[str]) -> str:
    """One of the characters of each place, composed or not."""
    return "".join(
        _either(_literal(form) for char in choices for form in (char, decomposed(char)))
        for choices in places
    )
