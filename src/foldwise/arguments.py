"""From whatever a Python caller passes as an option to built-in values."""

import os
from collections.abc import Iterable, Mapping
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from typing import Any

from foldwise.errors import InputError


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
        raise InputError(f"{flag(name)} takes one name or value; got a collection of {len(value)}.")
    return value


def text(name: str, given: Any) -> str | None:
    value = one(name, given)
    return None if value is None else str(value)


def switch(name: str, given: Any) -> bool:
    value = one(name, given)
    if value not in (None, True, False):
        raise InputError(f"{name} takes True or False; got {value!r}.")
    return bool(value)


def whole(name: str, given: Any) -> int | None:
    value = one(name, given)
    if value is not None and type(value) is not int:
        raise InputError(f"{flag(name)} takes a whole number; got {value!r}.")
    return value


def several(name: str, given: Any) -> list[Any]:
    """Any number of single values."""
    value = plain(given)
    values = [] if value is None else value if isinstance(value, list) else [value]
    if any(isinstance(entry, list | dict) for entry in values):
        raise InputError(f"{flag(name)} takes a value or a flat list of values; got {value!r:.60}.")
    return values


def names(name: str, given: Any) -> str | list[str]:
    """Of columns. A single text stays whole, as only the table can tell if its commas divide it."""
    return str(given) if isinstance(given, str) else list(map(str, several(name, given)))


def by_name(name: str, given: Any) -> dict[str, Any]:
    """From a mapping, a pandas Series or pairs."""
    try:
        pairs = plain(given.items() if hasattr(given, "items") else given)
        return {str(key): value for key, value in pairs}
    except (TypeError, ValueError):
        raise InputError(f"{name} takes a dictionary of numbers, such as {{'area': 2}}.") from None
