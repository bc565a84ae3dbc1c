"""The kinds of value that options take, and how each is read from Python or from a flag."""

import datetime
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from numbers import Integral, Real
from typing import Any, NamedTuple, get_args

from foldwise.errors import InputError
from foldwise.messages import Message, say
from foldwise.notes import series

DATE_ORDERS = ("dmy", "mdy", "ymd")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "bar": "|"}
DAYS_IN = {"w": 7, "d": 1, "h": 1 / 24, "min": 1 / 1440, "s": 1 / 86_400}
MONTHS_IN = {"y": 12, "mo": 1}
_UNIT_NAMES = {
    "year": "y", "month": "mo", "week": "w", "day": "d", "hour": "h", "minute": "min", "second": "s"
}  # fmt: skip


class Kind(NamedTuple):
    clean: Callable[[str, Any], Any] = lambda name, given: given  # to a checked, built-in value
    parse: Any = str  # a flag's text: the type that Typer reads it as, or a function
    words: tuple[str, ...] = ()  # those that it takes as values


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def plain(value: Any) -> Any:
    """Collections as lists and dictionaries, and other libraries' scalars as Python's."""
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, os.PathLike | bytes):
        return os.fsdecode(value)
    if isinstance(value, Decimal | Fraction):
        return float(value)
    for method in ("tolist", "as_py"):  # NumPy and pandas; Arrow
        if hasattr(value, method):
            return plain(getattr(value, method)())
    if isinstance(value, Mapping):
        return {str(plain(name)): plain(entry) for name, entry in value.items()}
    if isinstance(value, str) or not isinstance(value, Iterable):
        return value
    entries = [plain(entry) for entry in value]
    # A set's order changes from run to run, and the result must not.
    return sorted(entries, key=repr) if isinstance(value, set | frozenset) else entries


def one(name: str, given: Any) -> Any:
    """A single value, which may come alone in a collection."""
    value = plain(given)
    if isinstance(value, list) and len(value) == 1:
        [value] = value
    if isinstance(value, list | dict):
        raise InputError.saying(
            "{option} takes one name or value; got a collection of {count}.",
            option=flag(name),
            count=len(value),
        )
    return value


def text(name: str, given: Any) -> str | None:
    return None if (value := one(name, given)) is None else str(value)


def switch(name: str, given: Any) -> bool:
    if (value := one(name, given)) not in (None, True, False):
        raise InputError.saying(
            "{name} takes True or False; got {value!r}.", name=name, value=value
        )
    return bool(value)


def whole(name: str, given: Any) -> int | None:
    if (value := one(name, given)) is not None and type(value) is not int:
        raise InputError.saying(
            "{option} takes a whole number; got {value!r}.", option=flag(name), value=value
        )
    return value


def several(name: str, given: Any) -> list[Any]:
    """Any number of single values."""
    value = plain(given)
    values = [] if value is None else value if isinstance(value, list) else [value]
    if any(isinstance(entry, list | dict) for entry in values):
        raise InputError.saying(
            "{option} takes a value or a flat list of values; got {value!r:.60}.",
            option=flag(name),
            value=value,
        )
    return values


def names(name: str, given: Any) -> str | list[str]:
    """Of columns. A single text stays whole, as only the table can tell if its commas divide it."""
    return str(given) if isinstance(given, str) else list(map(str, several(name, given)))


def numbers(
    name: str, given: Any, low: float = 0, high: float = math.inf, of: type = float
) -> list[float]:
    """One number or several, each within its range."""
    kind: Any = Integral if of is int else Real
    values = several(name, given) or ["nothing"]
    for value in values:
        if not (isinstance(value, kind) and math.isfinite(value) and low <= float(value) <= high):
            raise InputError.saying(
                "{option} takes {wanted}; got {value}.",
                option=flag(name),
                wanted=_wanted(low, high, of),
                value=value,
            )
    return [float(value) for value in values]


def _wanted(low: float, high: float, of: type) -> Message:
    if high < 1e9 and of is int:
        return say("a whole number from {low:g} to {high:,g}", low=low, high=high)
    if high < 1e9:
        return say("a number from {low:g} to {high:,g}", low=low, high=high)
    if of is int:
        return say("a whole number of {low:g} or more", low=low)
    return say("a number of {low:g} or more", low=low)


def number(low: float = 0, high: float = math.inf, of: type = float, word: str = "") -> Kind:
    def clean(name: str, given: Any) -> Any:
        if (value := one(name, given)) is not None and not (word and value == word):
            numbers(name, value, low, high, of)
        return value

    return Kind(clean, (lambda text: text if text == word else of(text)) if word else of, (word,))


def grid(low: float = 0, high: float = math.inf, of: type = float) -> Kind:
    def clean(name: str, given: Any) -> Any:
        numbers(name, value := plain(given), low, high, of)
        return value

    return Kind(clean, lambda text: [of(part) for part in text.split(",")])


def choice(literal: Any) -> Kind:
    def clean(name: str, given: Any) -> Any:
        if (value := one(name, given)) not in (None, *words):
            raise InputError.saying(
                "{option} must be {words}; got {value!r}.",
                option=flag(name),
                words=series(words, "or"),
                value=value,
            )
        return value

    return Kind(clean, words=(words := get_args(literal)))


class Span(NamedTuple):
    """A length of time, such as 3mo. Without a unit it is in those of the time column."""

    amount: float
    unit: str = ""

    def __str__(self) -> str:
        return f"{self.amount:.15g}{self.unit}"

    @classmethod
    def read(cls, name: str, given: object) -> "Span":
        written = str(given).strip().lower()
        digits = written.rstrip("abcdefghijklmnopqrstuvwxyz")
        unit = written[len(digits) :]
        unit = _UNIT_NAMES.get(unit.removesuffix("s"), unit)
        try:
            amount = float(digits)
        except ValueError:
            amount = math.nan
        if not math.isfinite(amount) or unit not in ("", *DAYS_IN, *MONTHS_IN):
            raise InputError.saying(
                "{option} takes a number in the time column's units, or for dates a span such "
                "as 30min, 12h, 7d, 2w, 3mo or 1y; got {given!r}.",
                option=flag(name),
                given=given,
            )
        if amount < 0:
            raise InputError.saying(
                "{option} cannot be negative; got {given}.", option=flag(name), given=given
            )
        if amount * MONTHS_IN.get(unit, 0) % 1:
            raise InputError.saying(
                "{option} takes whole months; got {given}. Give it in days.",
                option=flag(name),
                given=given,
            )
        return cls(amount, unit)


def _span(name: str, given: Any) -> float | str | None:
    """A number, or a text that a flag would take too."""
    if str(getattr(given, "dtype", "")).startswith("timedelta64"):  # some become bare counts
        in_months = str(given.dtype).endswith(("[M]", "[Y]"))
        given = str(given) if in_months else given.astype("timedelta64[us]")
    if isinstance(value := one(name, given), datetime.timedelta):
        lengths = {unit: datetime.timedelta(DAYS_IN[unit]) for unit in ("d", "h", "min", "s")}
        unit = next((unit for unit, length in lengths.items() if not value % length), "s")
        value = str(Span(value / lengths[unit], unit))
    if value is None:
        return None
    found = Span.read(name, value)
    if found.unit and found.amount:
        return str(found)
    return int(found.amount) if found.amount.is_integer() else found.amount


def _label(name: str, given: Any) -> object:
    return value if isinstance(value := one(name, given), int | float) else str(value)


def _spellings(name: str, given: Any) -> tuple[str, ...]:
    return tuple(str(word).strip() for word in several(name, given) if word is not None)


def _separator(name: str, given: Any) -> str:
    mark = _SEPARATOR_NAMES.get((mark := str(one(name, given))).lower(), mark)
    if len(mark) != 1 or not mark.isascii() or mark in '"\r\n':
        raise InputError.saying(
            "--separator takes one character or 'tab', not '{mark}'.", mark=mark
        )
    return mark


def _by_name(name: str, given: Any) -> dict[str, Any]:
    """From a mapping, a pandas Series or pairs."""
    try:
        pairs = plain(given.items() if hasattr(given, "items") else given)
        return {str(key): value for key, value in pairs}
    except (TypeError, ValueError):
        raise InputError.saying(
            "{name} takes a dictionary of numbers, such as {{'area': 2}}.", name=name
        ) from None


def _pairs(text: str) -> dict[str, float]:
    pairs = re.findall(r"\s*(.+?)\s*=\s*([^,=]+)(?:,|$)", text)
    if not pairs or len(pairs) != text.count("="):
        raise ValueError(text)
    return {name: float(value) for name, value in pairs}


TEXT, NAMES, LABEL, SEPARATOR = Kind(text), Kind(names), Kind(_label), Kind(_separator)
SWITCH, WHOLE, SPELLINGS = Kind(switch, bool), Kind(whole, int), Kind(_spellings, list[str])
SPAN = Kind(_span)
BY_NAME, DATE_ORDER = Kind(_by_name, _pairs), Kind(text, words=DATE_ORDERS)
