"""Which columns are of no use as features: constants and identifiers."""

import re
from collections.abc import Collection

from foldwise.columns.atoms import Formula
from foldwise.columns.numeric.summary import NumberProfile
from foldwise.columns.profile import LabelProfile, Profile
from foldwise.messages import Message, say, sentences
from foldwise.notes import Note
from foldwise.numerics.arrays import EPSILON

_NAMED_LIKE_ID = re.compile(
    r"(^|[\W_])(?i:id|pid|idx|index|no|nr|key|row|rownames?|serial|uid)\.?$|[a-z]I[Dd]$|^(?i:id)[\W_]"
    r"|번호$|^(순번|연번|#)$"
)
# These can count the rows and still be measurements, as the days of an experiment do.
_NAMED_LIKE_QUANTITY = re.compile(
    r"(?i)(^|[\W_])(t|time|trend|period|(minute|hour|day|week|month|quarter|year)s?|age|dose)$"
    r"|(일차|주차|연차|일수|개월|시간|나이|연령)$"
)
_FEWEST_COUNTED_ROWS = 8


def useless_columns(
    formula: Formula, profile: Profile, table_rows: int, trusted: Collection[str]
) -> list[Note]:
    """A note for each feature to leave out. `trusted` columns are never taken for identifiers."""
    constant, identifiers = {}, {}
    atoms = {atom.column: atom for atom in formula.atoms}
    for name, atom in atoms.items():
        found = profile.labels.get(name) or profile.numbers[atom.plain]
        stands_for_intercept = (
            not formula.intercept and isinstance(found, NumberProfile) and found.high != 0
        )
        if not found.present:
            constant[name] = say("'{name}' is empty, and is left out.", name=name)
        elif found.present == profile.used and _is_constant(found) and not stands_for_intercept:
            constant[name] = say(
                "'{name}' has the same value in every row, and is left out.", name=name
            )
        elif atom.as_words:
            continue
        elif name not in trusted and (reason := _identifies(name, found, profile, table_rows)):
            identifiers[name] = sentences(reason, say("Name it in --features to use it."))
    if len(identifiers) == 1 == len(atoms) - len(constant):
        identifiers = {}
    return [
        *(Note("constant", message, (name,)) for name, message in constant.items()),
        *(Note("identifier", message, (name,)) for name, message in identifiers.items()),
    ]


def _is_constant(found: NumberProfile | LabelProfile) -> bool:
    if isinstance(found, LabelProfile):
        return found.counts is not None and len(found.levels()[0]) == 1
    return found.high - found.low <= 2 * EPSILON * abs(found.high)


def _identifies(
    name: str, found: NumberProfile | LabelProfile, profile: Profile, table_rows: int
) -> Message | None:
    if profile.used <= 50 and profile.weight >= 2 * profile.used:
        return None  # a table of counts has one row for each label or dose
    if isinstance(found, LabelProfile):
        distinct = found.spellings
        if distinct >= max(3, 0.9 * found.present) and 2 * found.present > profile.used:
            if distinct < found.present:
                return say(
                    "'{name}' has different text in almost every row, so it is left out as an "
                    "identifier.",
                    name=name,
                )
            return say(
                "'{name}' has different text in every row, so it is left out as an identifier.",
                name=name,
            )
        return None
    counter = found.counter
    if (
        not counter
        or _NAMED_LIKE_QUANTITY.search(name)
        or table_rows < _FEWEST_COUNTED_ROWS
        or not counter.distinct.never_repeats(table_rows)
    ):
        return None
    gapless = counter.high - counter.low + 1 == table_rows
    years = 1500 <= counter.low <= counter.high <= 2200
    in_order = len(counter.offsets) == 1 and table_rows >= 100 and not years
    if (gapless and counter.low in (0, 1)) or in_order:
        return say("'{name}' counts the rows, so it is left out as an identifier.", name=name)
    if not _NAMED_LIKE_ID.search(name):
        return None
    return say(
        "'{name}' has a different whole number in every row, so it is left out as an identifier.",
        name=name,
    )
