"""The order of an ordinal target's classes. It is given, declared or plain, and never guessed."""

import re
from collections.abc import Sequence

from foldwise.errors import InputError
from foldwise.messages import say
from foldwise.notes import Note, listed
from foldwise.reading.levels import LevelLookup
from foldwise.reading.table import Table

_LEADING_NUMBER = re.compile(r"[(\[]?\s*(-?\d+(?:\.\d+)?)(?![.,]?\d)")
_MOST_RATINGS = 10


def is_declared(name: str, classes: Sequence[str], table: Table) -> bool:
    """Categories that pandas does not call ordered are often just sorted by their spelling."""
    is_accident = table.category_kinds.get(name) == "label" and list(classes) == sorted(classes)
    return set(classes) <= set(table.level_rules[name].order) and not is_accident


def in_order(
    name: str, classes: tuple[str, ...], table: Table, given: Sequence[str]
) -> tuple[str, ...]:
    if given:
        texts = [given] if isinstance(given, str) else given
        given = [own.strip() for t in texts for own in ([t] if t in classes else t.split(","))]
        places = [LevelLookup(given).position(label) for label in classes]
        if lacking := [c for c, at in zip(classes, places, strict=True) if at == len(given)]:
            raise InputError.saying(
                "--order lacks {classes}, which '{name}' has. List every class, the lowest first.",
                classes=listed(lacking),
                name=name,
            )
        if len(set(given)) < len(given):
            raise InputError.saying("--order lists a class twice.")
        return tuple(label for _, label in sorted(zip(places, classes, strict=True)))
    if table.kinds[name] != "label" or is_declared(name, classes, table):
        return classes
    # As in "1 poor" or "10-19". Other labels, and "<10" among them, could mean either end.
    numbers = {float(m[1]): label for label in classes if (m := _LEADING_NUMBER.match(label))}
    if len(numbers) == len(classes):
        return tuple(numbers[number] for number in sorted(numbers))
    raise InputError.saying(
        "The classes of '{name}' have no known order: {classes}. List them with --order, the "
        "lowest first, or make the column an ordered category.",
        name=name,
        classes=listed(classes, 12),
    )


def ordered_notes(
    name: str, classes: Sequence[str], values: Sequence[float], table: Table
) -> list[Note]:
    """For a target that is not modelled as ordinal: `classes`, or a number with these `values`."""
    if classes[2:] and is_declared(name, classes, table):
        message = say(
            "The classes of '{name}' have a declared order, which this model ignores. If that is "
            "a ranking, --task ordinal uses it, with one odds ratio for each term.",
            name=name,
        )
    elif 3 <= len(values) <= _MOST_RATINGS and sorted(values) == list(range(1, len(values) + 1)):
        message = say(
            "'{name}' is always a whole number from 1 to {most}. If those are ratings or grades, "
            "whose steps need not be equal, try --task ordinal.",
            name=name,
            most=len(values),
        )
    else:
        return []
    return [Note("ordered", message, (name,))]
