"""Numbers and users' text, for people to read."""

import math
import re
from collections.abc import Callable

from foldwise.messages import say

# Control characters and the marks that reverse the direction of text.
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
LARGEST_IN_FULL = 1e15  # sums of money in won or rupiah reach the trillions


def number(value: float | None, digits: int = 4) -> str:
    """About `digits` significant digits, with an exponent only for extreme sizes."""
    if value is None or math.isnan(value):
        return "–"
    if min(10**digits, 1000) - 0.5 <= abs(value) < LARGEST_IN_FULL:
        return f"{value:,.0f}"
    return f"{value + 0.0:.{digits}g}"


def column_value(value: float, digits: int = 4) -> str:
    """A value of the user's column. Four digits take no comma, as they may be a year."""
    text = number(value, digits)
    return text.replace(",", "") if abs(value) < 1e4 else text


def between(
    lower: float | None, upper: float | None, show: Callable[[float], str] = lambda x: number(x, 3)
) -> str:
    if lower is None or upper is None:
        return "–"
    return say("{lower} to {upper}", lower=show(lower), upper=show(upper))


def ratio(value: float | None, digits: int = 4) -> str:
    """A ratio, such as of odds, with enough digits to show how it differs from 1."""
    if value is None or value == 1:
        return number(value)
    return number(value, min(8, max(digits, 2 - math.floor(math.log10(abs(value - 1))))))


def p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else number(value, 2)


def percent(share: float | None) -> str:
    """Never 0% or 100% for a share that is not quite either."""
    if share is None or math.isnan(share):
        return "–"
    if 0 < share < 0.1:
        return f"{100 * share:.2g}%" if share >= 1e-5 else "<0.001%"
    if 0.99 < share < 1:
        return f"{math.floor(1e4 * share) / 100:g}%"
    return f"{share:,.0%}"


def printable(text: str) -> str:
    """Text that cannot send commands to a terminal."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
