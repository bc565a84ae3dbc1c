"""The parts of the calendar that a date offers to the search, as derived columns."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import product

from foldwise.columns.atoms import Atom, Formula
from foldwise.columns.derived.expressions import Derivation, Expression
from foldwise.columns.profile import Profile
from foldwise.options import Options
from foldwise.reading.table import Table
from foldwise.workflow.named_columns import Columns, SearchColumns

# Each part's operation, and the days in one cycle of it.
_PARTS = {
    "hour": ("time_of_day", 1),
    "weekday": ("weekday", 7),
    "season": ("day_of_year", 366),
    "day": ("day_of_month", 31),
}
_CYCLES_TO_FORECAST = 1.5  # the test rows and the folds take the last of them
_DAYS_TO_PAIR = {"hour": 24, "weekday": 168, "season": 1460, "day": 1095}
_FEWEST_ROWS = 24


def may_have_calendar(columns: Columns, options: Options) -> list[str]:
    """The features that get one if they are dates. It would undo a straight or monotone shape."""
    if options.most_shapes == "none" or options.folds == 0 or options.most_bands:
        return []
    plain = {*columns.search.straight, *columns.search.focus, *columns.promised}
    return [name for name in columns.formula.features if name not in plain]


def calendar_parts(
    features: Sequence[str], table: Table, taken: Collection[str]
) -> tuple[Derivation, ...]:
    """`taken` has the names of the table's own columns."""
    return tuple(
        Derivation(
            f"{name}.{part}",
            Expression(operation, (Expression("column", column=name, kind="date"),)),
            "label" if part == "weekday" else "number",
            part,
        )
        for name in features
        if table.kinds[name] == "date"
        for part, (operation, _) in _PARTS.items()
        if f"{name}.{part}" not in taken
    )


def with_parts(formula: Formula, parts: Sequence[Derivation]) -> Formula:
    """Each part follows its date."""
    terms = []
    for term in formula.terms:
        own = (part for part in parts if part.expression.sources == [term[0].column])
        terms += [term, *((Atom(part.name),) for part in own)]
    return replace(formula, terms=tuple(terms), derived=(*formula.derived, *parts))


def unfounded(parts: Sequence[Derivation], profile: Profile, *, forecasts: bool) -> set[str]:
    """The parts that never vary, or that have not come round again, and so only retell the date."""

    def is_founded(own: Derivation) -> bool:
        dates = profile.numbers[Atom(own.expression.sources[0])]
        days = _PARTS[own.part][1] if own.part in _PARTS else 0
        if dates.present < _FEWEST_ROWS:
            return False
        if _span(own, profile) <= days * (_CYCLES_TO_FORECAST if forecasts else 1):
            return False
        if own.name in profile.labels:
            return profile.labels[own.name].spellings > 1
        found = profile.numbers[Atom(own.name)]
        return found.high > found.low

    return {own.name for own in parts if not is_founded(own)}


def _span(part: Derivation, profile: Profile) -> float:
    dates = profile.numbers[Atom(part.expression.sources[0])]
    return dates.high - dates.low


def with_parts_unpaired(
    search: SearchColumns, parts: Sequence[Derivation], profile: Profile
) -> SearchColumns:
    """What --no-pairs says of a date holds for its calendar too. And after only a few cycles, a
    pair would single out the dates themselves, and say wild things of those that never were."""

    def family(name: str) -> list[str]:
        return [name, *(own.name for own in parts if name in own.expression.sources)]

    banned = [list(own) for names in search.no_pairs for own in product(*map(family, names))]
    for own in parts:
        if own.part in _DAYS_TO_PAIR and _span(own, profile) < _DAYS_TO_PAIR[own.part]:
            banned.append([own.name] if own.part == "day" else [own.name, *own.expression.sources])
    return replace(search, no_pairs=banned)
