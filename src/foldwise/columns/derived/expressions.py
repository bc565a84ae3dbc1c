"""An expression as a tree of named operations. A model file stores these structures."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from foldwise.columns.derived.days import ORDINARY, Day
from foldwise.columns.transforms import TRANSFORMS
from foldwise.messages import Message, say
from foldwise.reading.table import Kind

MOST_PARTS, MOST_LEVELS_DEEP, MOST_BREAKS, MOST_DERIVED = 200, 20, 100, 1000

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
DATE_PARTS = ("year", "month", "weekday", "hour", "time_of_day", "day_of_year", "day_of_month")
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_PERIODS = {"hour": 24.0, "season": 366.0, "day": 31.0}
FUNCTIONS = (*TRANSFORMS, "abs", "exp", "pmin", "pmax", "cut", *DATE_PARTS)
CHAINS = ("+", "*", "&", "|", "pmin", "pmax")  # these take two operands or more
# As in R. An operator with a greater number takes its operands first.
PRECEDENCE = {"|": 1, "&": 2, "!": 3, **dict.fromkeys(COMPARISONS, 4), "+": 5, "-": 5}
PRECEDENCE |= {"*": 6, "/": 6, "negate": 7, "^": 8}
_OPERAND_COUNTS = {
    **dict.fromkeys(["column", "is", "number", "text"], range(1)),
    **dict.fromkeys([*FUNCTIONS, "!", "negate", "holiday"], range(1, 2)),
    **dict.fromkeys([*COMPARISONS, "-", "/", "^"], range(2, 3)),
    **dict.fromkeys(CHAINS, range(2, MOST_PARTS)),
}


class Expression(Struct, frozen=True, omit_defaults=True):
    """An operation on its operands. It gives one number in each row, and a truth is 1 or 0.

    Four operations have no operands: a `number`, a `column`, whether a column `is` a label, and
    a `text`, which lasts only until the kind of the column that it is compared with is known.
    """

    operation: str
    operands: tuple["Expression", ...] = ()
    value: float = 0.0
    column: str | None = None
    kind: Kind = "number"  # how the column is read
    text: str = ""
    keeps_case: bool = False  # whether the text must match in its own case
    breaks: tuple[float | None, ...] = ()  # of `cut`, rising; None at an end is infinite
    days: tuple[Day, ...] = ()  # of `holiday`, which gives a date's position among them, or 0

    def parts(self) -> Iterator["Expression"]:
        """Itself and all that it is made of, in the order in which they are written."""
        waiting = [self]
        while waiting:
            yield (part := waiting.pop())
            waiting += reversed(part.operands)

    @property
    def sources(self) -> list[str]:
        """The table's columns that it reads."""
        return list(dict.fromkeys(p.column for p in self.parts() if p.column is not None))

    @property
    def depth(self) -> int:
        """How many operations lie between it and its furthest column or number."""
        depth, level = 0, self.operands
        while level:
            depth, level = depth + 1, tuple(own for part in level for own in part.operands)
        return depth

    @property
    def is_truth(self) -> bool:
        return self.operation in (*COMPARISONS, "is", "&", "|", "!")

    @property
    def edges(self) -> list[float]:
        """The breaks, with their infinite ends."""
        return [
            end if end is not None else math.inf if place else -math.inf
            for place, end in enumerate(self.breaks)
        ]

    @property
    def intervals(self) -> list[str]:
        """The labels of a `cut`, such as `(40,60]`."""
        return [f"({numeral(low)},{numeral(high)}]" for low, high in pairwise(self.edges)]


class Derivation(Struct, frozen=True):
    """A column that is computed. Inputs and the target use its name as they would any column's."""

    name: str
    expression: Expression
    kind: Literal["number", "label", "boolean"] = "number"
    part: str = ""  # of the calendar that a date offered to the search, such as hour

    @property
    def labels(self) -> list[str]:
        """What the values stand for, in turn. Where there are none, a label is the number."""
        if self.part == "weekday":
            return list(WEEKDAYS)
        if days := self.expression.days:
            return [ORDINARY, *(day.name for day in days)]
        return ["False", "True"] if self.kind == "boolean" else self.expression.intervals

    @property
    def first(self) -> int:
        """The value that the first of its `labels` stands for."""
        return int(self.part == "weekday")

    @property
    def period(self) -> float | None:
        return _PERIODS.get(self.part)

    def value_of(self, label: str) -> float:
        """The expression's value in the rows that have this label. It may raise a ValueError."""
        return float(self.labels.index(label) + self.first if self.labels else label)


def numeral(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0").replace("inf", "Inf")


def written(expression: Expression, least_precedence: int = 0) -> str:
    """As a formula would have it, with even spaces and only the brackets that it needs."""
    operation, operands = expression.operation, expression.operands
    if (name := expression.column) is not None:
        name = name if re.fullmatch(r"[^\W\d][\w.]*", name) else f"`{name.replace('`', '``')}`"
        if operation == "column":
            return name
        return f"({name} == {_quoted(expression.text)})"
    if operation == "text":
        return _quoted(expression.text)
    if operation in (*FUNCTIONS, "holiday"):
        breaks = [f"c({', '.join(map(numeral, expression.edges))})"] * (operation == "cut")
        return f"{operation}({', '.join([*map(written, operands), *breaks])})"
    if operation == "number":
        text = numeral(expression.value)
        return f"({text})" if expression.value < 0 and least_precedence > PRECEDENCE["^"] else text
    own = PRECEDENCE[operation]
    if len(operands) == 1:
        text = operation.replace("negate", "-") + written(operands[0], PRECEDENCE["^"])
    else:
        first = written(operands[0], own + (operation in (*COMPARISONS, "^")))
        sign = "^" if operation == "^" else f" {operation} "
        text = sign.join([first, *(written(operand, own + 1) for operand in operands[1:])])
    return f"({text})" if own < least_precedence else text


def _quoted(text: str) -> str:
    return f"'{text}'" if '"' in text else f'"{text}"'


def find_fault(expression: Expression) -> Message | None:
    """Why it cannot be computed, if it cannot. Formulas and model files meet the same test."""
    parts = list(expression.parts())
    if len(parts) > MOST_PARTS:
        return say("An expression may have at most {limit} parts.", limit=MOST_PARTS)
    if expression.depth > MOST_LEVELS_DEEP:
        return say("Operations may nest at most {limit} deep.", limit=MOST_LEVELS_DEEP)
    if not expression.sources:
        return say("This uses no column. Put a name that looks like a number in `backticks`.")
    if any(part.operation == "cut" for part in parts[1:]):
        return say("cut gives labels, so it cannot stand inside another operation.")
    return next(filter(None, map(_own_fault, parts)), None)


def _own_fault(part: Expression) -> Message | None:
    operation, operands = part.operation, [own.operation for own in part.operands]
    if operation not in _OPERAND_COUNTS:
        return say("'{operation}' is not a known operation.", operation=operation)
    if len(operands) not in (counts := _OPERAND_COUNTS[operation]):
        if len(counts) > 1:
            return say(
                "{operation} takes {count} or more in its brackets.",
                operation=operation,
                count=counts.start,
            )
        return say(
            "{operation} takes {count} in its brackets.", operation=operation, count=counts.start
        )
    if (part.column is None) == (operation in ("column", "is")):
        return say("{operation} has a wrong column.", operation=operation)
    if (part.kind == "label") != (operation == "is"):
        return say("{operation} has a wrong kind.", operation=operation)
    if not math.isfinite(part.value):
        return say("A number must be finite, except among the breaks of cut.")
    if "text" in operands and (operation not in COMPARISONS or "column" not in operands):
        return say('A text can only be compared with a column, as in I(site == "west").')
    if (operation == "holiday") != bool(part.days) or not all(d.is_sound for d in part.days):
        return say("{operation} has wrong days.", operation=operation)
    if operation in (*DATE_PARTS, "holiday") and operands != ["column"]:
        return say("{operation} takes a column of dates.", operation=operation)
    is_rising = all(low < high for low, high in pairwise(part.edges))
    if not (is_rising and 3 <= len(part.breaks) <= MOST_BREAKS) and (
        operation == "cut" or part.breaks
    ):
        return say(
            "cut needs from 3 to {limit} rising breaks, as in cut(x, c(0, 40, Inf)).",
            limit=MOST_BREAKS,
        )
    return None
