"""The order of an ordinal target's classes. It is given, declared or plain, and never guessed."""

import re
from collections.abc import Mapping, Sequence

from foldwise.errors import InputError
from foldwise.messages import say
from foldwise.notes import Note, listed
from foldwise.reading.levels import LevelLookup
from foldwise.reading.table import Table

_LEADING_NUMBER = re.compile(r"[(\[]?\s*(-?\d+(?:\.\d+)?)(?![.,]?\d)")
_MOST_RATINGS = 10
_NAMED_LIKE_RATING = re.compile(
    r"(?i)(?<![a-z])(rating|grade|score|stage|stars|quality|severity|satisfaction)s?(?![a-z])"
    r"|만족도|등급|평점|별점|점수|단계|중증도"
)
_DEGREE = re.compile(
    r"(?i)\b(low|high|medium|middle|small|large|poor|fair|good|bad|excellent|mild|moderate|severe"
    r"|very|somewhat|strongly|(dis)?agree|(dis)?satisfied|never|rarely|sometimes|often|always)\b"
    r"|매우|약간|전혀|보통|만족|그렇|좋[다음]|나[쁘쁨]|높[다음]|낮[다음]|^[상중하]$"
)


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
    name: str, classes: Sequence[str], rows: Mapping[float, float], table: Table
) -> list[Note]:
    """For a target that is not modelled as ordinal: `classes`, or the `rows` of each number.

    Regions and brands are declared in some order too, and counts and codes also run from 1. So the
    name, the labels or the spread of the rows must suggest a rating as well.
    """
    is_named = bool(_NAMED_LIKE_RATING.search(name))
    has_degrees = sum(bool(_DEGREE.search(label)) for label in classes) >= 2
    is_scale = 3 <= len(rows) <= _MOST_RATINGS and sorted(rows) == list(range(1, len(rows) + 1))
    if classes[2:] and is_declared(name, classes, table) and (is_named or has_degrees):
        message = say(
            "The classes of '{name}' have a declared order, which this model ignores. If that is "
            "a ranking, --task ordinal uses it, with one odds ratio for each term.",
            name=name,
        )
    elif is_scale and (is_named or _spread_like_ratings([rows[value] for value in sorted(rows)])):
        message = say(
            "'{name}' is always a whole number from 1 to {most}. If those are ratings or grades, "
            "whose steps need not be equal, try --task ordinal.",
            name=name,
            most=len(rows),
        )
    else:
        return []
    return [Note("ordered", message, (name,))]


def _spread_like_ratings(rows: list[float]) -> bool:
    """One clear peak, in the middle or above. Counts peak low, and codes are even or ragged."""
    peak = rows.index(max(rows))
    return (
        len(rows) >= 4  # three values often have such a peak by chance
        and 2 * peak >= len(rows) - 1
        and rows[peak] >= 2 * min(rows)
        and rows == sorted(rows[:peak]) + sorted(rows[peak:], reverse=True)
    )
