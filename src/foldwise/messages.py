"""What foldwise says to people: whole sentences with named values, which can be translated.

A `Message` is its English text, so it can be logged, compared and searched like any other. It also
keeps its template, which is its key in a gettext catalogue, for the edge to word it anew.
"""

from collections.abc import Iterable
from contextvars import ContextVar
from gettext import NullTranslations
from typing import Any

# The reader's language. With no catalogue set, that is English.
CATALOGUE = ContextVar("catalogue", default=NullTranslations())  # noqa: B039


class Message(str):
    templates: tuple[str, ...]  # one, or the singular and the plural
    values: dict[str, Any]

    def translated(self, catalogue: NullTranslations) -> str:
        first, *many = self.templates
        if many:
            template = catalogue.ngettext(first, many[0], round(self.values["count"]))
        else:
            template = catalogue.gettext(first) if first else first
        return template.format(**{k: translated(v, catalogue) for k, v in self.values.items()})


def _made(english: str, templates: tuple[str, ...], values: dict[str, Any]) -> Message:
    found = Message(english.format(**values))
    found.templates, found.values = templates, values
    return found


def say(template: str, /, **values: Any) -> Message:
    """`template` is a literal, as in `say("Column '{column}' is empty.", column=name)`."""
    return _made(template, (template,), values)


def say_counted(one: str, many: str, /, count: float, **values: Any) -> Message:
    """For a sentence that changes with a number, which both templates may show as `{count}`."""
    return _made(one if count == 1 else many, (one, many), {"count": count, **values})


def row_count(count: float) -> Message:
    return say_counted("{count:,.0f} row", "{count:,.0f} rows", count)


def joined(parts: Iterable[str], separator: str = " ") -> Message:
    """Whole sentences, or the items of a list, one after another. Empty ones are left out."""
    values = {f"part{i}": part for i, part in enumerate(filter(None, parts))}
    template = separator.join(f"{{{name}}}" for name in values)
    return _made(template, (template,), values)


def translated(value: Any, catalogue: NullTranslations) -> Any:
    """Anything but a message, such as a number or the user's own text, stays as it is."""
    return value.translated(catalogue) if isinstance(value, Message) else value


def worded(text: str) -> str:
    """In the reader's language. Only the edges call it: the terminal, pages and exported tables."""
    return str(translated(text, CATALOGUE.get()))
