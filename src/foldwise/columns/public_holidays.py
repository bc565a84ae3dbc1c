"""A country's public holidays, from the `holidays` library."""

import warnings
from collections import defaultdict
from datetime import date

import numpy as np

from foldwise.columns.derived.days import Day
from foldwise.errors import InputError, import_extra
from foldwise.numerics.arrays import Array

_YEARS_BEFORE, _YEARS_AHEAD = 10, 30
_OTHER = "other public holiday"


def public_holidays(place: str, seen: Array) -> tuple[Day, ...]:
    """`seen` are the training dates, rising. Holidays that they have less than twice are pooled."""
    holidays = import_extra("holidays", "holidays")
    country, _, region = place.strip().partition("-")
    first, last = (seen[[0, -1]].astype("M8[D]").astype("M8[Y]").astype(int) + 1970).tolist()
    try:
        options = {"country": country.upper(), "subdiv": region.upper() or None}
        own = holidays.country_holidays(**options)
    except NotImplementedError as error:
        raise InputError.saying(
            "--holidays does not know '{place}'. Give a country's ISO code, such as KR or DE, or "
            "one with a region, such as DE-BY.",
            place=place,
        ) from error
    # With no language, the names would depend on the machine's locale.
    language = "en_US" if "en_US" in own.supported_languages else own.default_language
    years = range(max(first - _YEARS_BEFORE, 1900), min(last + _YEARS_AHEAD, 2200) + 1)
    with warnings.catch_warnings(action="ignore"):  # of years that a lunar table does not reach
        calendar = holidays.country_holidays(**options, years=years, language=language)
    # A lunar table may end first. The list then ends too, so that `predict` can say so.
    names = {year: set[str]() for year in years}
    for day in calendar:
        names.setdefault(day.year, set()).update(calendar.get_list(day))
    yearly = set.intersection(*(names.get(year, set()) for year in range(last, last + 8)))
    end = max((year for year in years if yearly <= names[year]), default=last)
    by_name = defaultdict(list)
    for day in sorted(day for day in calendar if day.year <= end):
        by_name[calendar.get_list(day)[0]].append((day - date(1970, 1, 1)).days)
    counts = {name: int(np.isin(dates, seen).sum()) for name, dates in by_name.items()}
    if not any(counts.values()):
        return ()
    # The pool needs a day that was seen, or it would have no effect to give the others.
    rarest = min(filter(counts.__getitem__, counts), key=counts.__getitem__)
    pooled = [name for name, count in counts.items() if count < 2]
    pooled += [rarest] * bool(pooled and rarest not in pooled)
    if others := sorted(day for name in pooled for day in by_name.pop(name)):
        by_name[_OTHER] = others
    return tuple(Day(name, tuple(dates)) for name, dates in by_name.items())
