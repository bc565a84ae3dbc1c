"""What foldwise says to people: whole sentences with named values, which can be translated.

A `Message` is its English text, so it can be logged, compared and searched like any other. It also
keeps its template, which is its key in a gettext catalogue, for the edge to word it anew.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from gettext import GNUTranslations, NullTranslations
from pathlib import Path
from typing import Any, Self

from foldwise.particles import with_particles

LANGUAGES = ("en", "ko")
VARIABLE = "FOLDWISE_LANGUAGE"
# The catalogue of the call in progress. Where none is set, the environment chooses.
CATALOGUE: ContextVar[NullTranslations | None] = ContextVar("catalogue", default=None)


@cache
def catalogue_of(code: str) -> NullTranslations:
    if code not in LANGUAGES[1:]:
        return NullTranslations()
    with (
        Path(__file__)
        .with_name("locale")
        .joinpath(code, "LC_MESSAGES/foldwise.mo")
        .open("rb") as file
    ):
        return GNUTranslations(file)


def catalogue() -> NullTranslations:
    return CATALOGUE.get() or catalogue_of(os.environ.get(VARIABLE, ""))


def language() -> str:
    """The code of the reader's language, such as ko."""
    return catalogue().info().get("language", "en")


class Message(str):
    templates: tuple[str, ...]  # one, or the singular and the plural; none if it was `joined`
    values: dict[str, Any]

    @classmethod
    def of(cls, english: str, templates: tuple[str, ...], values: dict[str, Any]) -> Self:
        found = cls(english)
        found.templates, found.values = templates, values
        return found

    def _template(self, catalogue: NullTranslations) -> str:
        first, *many = self.templates
        if many:
            return catalogue.ngettext(first, many[0], round(self.values["count"]))
        return catalogue.gettext(first) if first else first

    def translated(self, catalogue: NullTranslations) -> str:
        values = {name: translated(value, catalogue) for name, value in self.values.items()}
        if not self.templates:  # it was `joined`
            return str(values.pop("separator", "")).join(map(str, values.values()))
        return with_particles(self._template(catalogue), values).format(**values)


class SavedMessage(Message):
    """One from a file, which is not trusted: only a catalogue's own template is ever formatted."""

    def translated(self, catalogue: NullTranslations) -> str:
        with suppress(ArithmeticError, LookupError, TypeError, ValueError):  # unsuited values
            if not self.templates or self._is_in(catalogue):
                return super().translated(catalogue)
        return str(self)

    def _is_in(self, catalogue: NullTranslations) -> bool:
        """A translation may be the same as the English, and gettext has no public way to tell."""
        is_listed = not self.templates[1:] and self.templates[0] in vars(catalogue).get(
            "_catalog", ()
        )
        return is_listed or self._template(catalogue) not in self.templates


def say(template: str, /, **values: Any) -> Message:
    """`template` is a literal, as in `say("Column '{column}' is empty.", column=name)`."""
    return Message.of(template.format(**values), (template,), values)


def say_counted(one: str, many: str, /, count: float, **values: Any) -> Message:
    """For a sentence that changes with a number, which both templates may show as `{count}`."""
    values["count"] = count
    return Message.of((one if count == 1 else many).format(**values), (one, many), values)


def row_count(count: float) -> Message:
    return say_counted("{count:,.0f} row", "{count:,.0f} rows", count)


def joined(parts: Iterable[str], separator: str = " ") -> Message:
    """Whole sentences, or the items of a list, one after another. Empty ones are left out."""
    values = {f"part{i}": part for i, part in enumerate(filter(None, parts))}
    return Message.of(separator.join(values.values()), (), {"separator": separator, **values})


def sentences(*parts: str) -> Message:
    return joined(parts)


def translated(value: Any, catalogue: NullTranslations) -> Any:
    """Anything but a message, such as a number or the user's own text, stays as it is."""
    return value.translated(catalogue) if isinstance(value, Message) else value


def worded(text: str) -> str:
    """In the reader's language. Only the edges call it: the terminal, pages and exported tables."""
    return str(translated(text, catalogue()))
