"""Filling templates, so that users' text stays text."""

import re
from importlib import metadata

from jinja2 import Environment, PackageLoader, PrefixLoader, StrictUndefined
from markupsafe import Markup

from foldwise.formatting import number, printable
from foldwise.messages import catalogue, language, translated, worded
from foldwise.particles import with_particles
from foldwise.report.drawing.lettering import (
    LONG_IN_CELL,
    LONG_IN_PROSE,
    LONGEST_UNBROKEN,
    pieces,
    wrapped_width,
)

_FLAG = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]{0,24}")
_COMMAND = re.compile(r"`(foldwise [a-z -]+)`")


def render(template: str, **values: object) -> str:
    """`template` is a package and a file in its templates folder, such as lab/lab.html."""
    packages = {"report", template.partition("/")[0]}
    words = catalogue()
    environment = Environment(
        loader=PrefixLoader({name: PackageLoader(f"foldwise.{name}") for name in packages}),
        extensions=["jinja2.ext.i18n"],
        finalize=lambda value: translated(value, words),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.newstyle_gettext = True  # type: ignore[attr-defined]
    environment.globals |= {"gettext": _gettext, "ngettext": _ngettext, "language": language()}
    environment.filters |= {
        "number": number,
        "worded": worded,
        "cell": _cell,
        "prose": _breakable,
        "kind": lambda value: type(value).__name__,
    }
    page = environment.get_template(template).render(version=metadata.version("foldwise"), **values)
    # A file's name may hold bytes that are no text at all.
    return printable(page).encode(errors="replace").decode()


def _gettext(template: str, /, **values: object) -> Markup:
    return _filled(catalogue().gettext(template), values)


def _ngettext(one: str, many: str, count: int, /, **values: object) -> Markup:
    return _filled(catalogue().ngettext(one, many, count), {"num": count} | values)


def _filled(template: str, values: dict[str, object]) -> Markup:
    values = {name: translated(value, catalogue()) for name, value in values.items()}
    return Markup(with_particles(template, values)) % values


def _breakable(text: str, long: float = LONG_IN_PROSE) -> Markup:
    """Escaped text in which a long name may break at its joints, and a --flag not at all."""
    escaped = str(Markup("<wbr>").join(pieces(worded(text), long)))
    escaped = _COMMAND.sub(r"<code>\1</code>", escaped)
    return Markup(_FLAG.sub(r"<kbd>\g<0></kbd>", escaped))


def _cell(text: str) -> Markup:
    marked, is_vast = _breakable(text, LONG_IN_CELL), wrapped_width(worded(text)) > LONGEST_UNBROKEN
    return Markup('<div class="vast">{}</div>').format(marked) if is_vast else marked
