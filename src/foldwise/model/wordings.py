"""A saved file's texts are English. Its `wordings` let them be shown in any language."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import msgspec

from foldwise.messages import Message, SavedMessage


class _Wording(msgspec.Struct):
    """How one of the file's English texts was made, so that it can be translated."""

    text: str
    templates: tuple[str, ...]
    values: dict[str, "_Wording | str | int | float"]

    def message(self) -> Message:
        values = {k: v.message() if isinstance(v, _Wording) else v for k, v in self.values.items()}
        return SavedMessage.of(self.text, self.templates, values)


class _Wordings(msgspec.Struct):
    wordings: tuple[_Wording, ...] = ()


def _saved(value: object) -> _Wording | str | int | float:
    if isinstance(value, Message):
        return _Wording(
            str(value), value.templates, {k: _saved(v) for k, v in value.values.items()}
        )
    if isinstance(value, Real) and math.isfinite(value):
        return int(value) if isinstance(value, Integral) else float(value)
    return str(value)


def wordings_of(texts: Iterable[str]) -> Any:
    """For the key `wordings` of a JSON file that holds these texts."""
    return msgspec.to_builtins(tuple(_saved(text) for text in texts if isinstance(text, Message)))


def messages_in(content: bytes) -> dict[str, Message]:
    """By their English text."""
    return {
        own.text: own.message() for own in msgspec.json.decode(content, type=_Wordings).wordings
    }
