"""The time that is left out before held-out rows, so that no training row comes too close.

Where held-out rows begin at time t, a fit trains only on rows before t − gap.
"""

from dataclasses import dataclass

import numpy as np

from foldwise.arguments import DAYS_IN, MONTHS_IN, Span
from foldwise.errors import InputError
from foldwise.messages import Message, say, sentences
from foldwise.numerics.arrays import Array

_MOST_MONTHS = 1_000_000  # longer than any calendar, and short of an overflow
_ROUNDING = 3  # units in the last place: a row that lies one gap back is within the gap


@dataclass(frozen=True)
class Gap:
    """A span in the units of one time column. Dates are days, and months follow the calendar."""

    span: Span
    column: str

    @classmethod
    def on(cls, column: str, span: Span, *, has_dates: bool) -> "Gap":
        if span.unit and not has_dates:
            raise InputError.saying(
                "--gap {span} is a span of dates, and --time '{column}' holds numbers. Give a "
                "plain number in that column's units.",
                span=span,
                column=column,
            )
        return cls(Span(span.amount, span.unit or "d" * has_dates), column)

    def opens(self, starts: Array) -> Array:
        """The earliest time that is left out before each of `starts`."""
        amount, unit = self.span
        if unit in MONTHS_IN:
            earlier = _months_before(starts, int(min(amount * MONTHS_IN[unit], _MOST_MONTHS)))
        else:
            earlier = starts - amount * DAYS_IN.get(unit, 1)
        return np.asarray(earlier - _ROUNDING * np.spacing(np.maximum(abs(starts), abs(earlier))))

    def too_long(self, held_out: Message, remedy: Message) -> InputError:
        fault = say(
            "--gap {span} leaves too few rows to train on before {held_out}, as '{column}' does "
            "not reach far enough back.",
            span=self.span,
            held_out=held_out,
            column=self.column,
        )
        return InputError(sentences(fault, remedy))


def _months_before(days: Array, months: int) -> Array:
    """The same day of the month and time of day, or the last day of a month that is shorter."""
    whole = np.floor(days).astype(np.int64)
    month = whole.astype("M8[D]").astype("M8[M]")
    own, first, following = (
        (month + np.timedelta64(shift, "M")).astype("M8[D]").astype(np.int64)
        for shift in (0, -months, 1 - months)
    )
    return np.asarray(np.minimum(first + whole - own, following - 1) + (days - whole))
