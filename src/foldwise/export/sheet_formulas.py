"""`Ops` for a spreadsheet, in which each row is a case and each step a column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xlsxwriter.utility import xl_col_to_name

from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import NUMPY, Function, Operator

ROW = "\0"  # in a formula, stands for the number of its own row
_FUNCTIONS = {"floor": "INT", "greatest": "MAX", "least": "MIN"}


@dataclass(frozen=True)
class Formula:
    """It never holds a user's text, which stays in cells."""

    text: str
    values: Any  # on the example rows, for viewers that do not calculate

    def __str__(self) -> str:
        return self.text


def _formula(x: Formula | float) -> Formula:
    if isinstance(x, Formula):
        return x
    text = repr(float(x)).removesuffix(".0").upper()
    return Formula(f"({text})" if x < 0 else text, float(x))


class Columns:
    """An error value, such as #N/A, is `nothing`."""

    def __init__(self) -> None:
        self.headings: list[str] = []
        self.formulas: list[Formula | None] = []

    def reserve(self, heading: str) -> int:
        self.headings.append(heading)
        self.formulas.append(None)
        return len(self.headings) - 1

    def put(self, column: int, formula: Formula) -> Formula:
        """A reference to it."""
        self.formulas[column] = formula
        return Formula(self.cell(column), formula.values)

    def add(self, heading: str, text: str, values: Any) -> Formula:
        return self.put(self.reserve(heading), Formula(text, values))

    def cell(self, column: int) -> str:
        return f"${xl_col_to_name(column)}{ROW}"

    def nothing(self) -> Formula:
        return Formula("NA()", np.nan)

    def is_nothing(self, value: Formula) -> Formula:
        return Formula(f"ISERROR({value})", np.isnan(value.values))

    def operate(self, left: Formula | float, operator: Operator, right: Formula | float) -> Formula:
        a, b = _formula(left), _formula(right)
        return Formula(f"({a}{operator}{b})", NUMPY.operate(a.values, operator, b.values))

    def call(self, function: Function, *arguments: Formula | float) -> Formula:
        each, name = list(map(_formula, arguments)), _FUNCTIONS.get(function, function.upper())
        values = NUMPY.call(function, *(own.values for own in each))
        return Formula(f"{name}({','.join(map(str, each))})", values)

    def where(
        self, condition: Formula, then: Formula | float, otherwise: Formula | float
    ) -> Formula:
        a, b = _formula(then), _formula(otherwise)
        return Formula(f"IF({condition},{a},{b})", np.where(condition.values, a.values, b.values))

    def total(self, values: Sequence[Formula | float]) -> Formula:
        each = list(map(_formula, values or [0.0]))
        text = "+".join(map(str, each))
        return Formula(f"({text})" if each[1:] else text, sum(own.values for own in each))

    def look_up(self, table: Array, positions: Sequence[Formula]) -> Formula:
        first, *rest = positions
        parts = (self.look_up(own, rest) if rest else _formula(own) for own in table)
        values = NUMPY.look_up(table, [np.asarray(own.values) for own in positions])
        return Formula(f"CHOOSE({first}+1,{','.join(map(str, parts))})", values)

    def step(self, name: str, values: Sequence[Formula]) -> list[Formula]:
        return [self.add(name, x.text, x.values) if "(" in x.text else x for x in values]

    def first_label(self, conditions: Sequence[Formula], labels: Sequence[str]) -> Formula:
        """Its position from 1."""
        tests = ",".join(f"IF({own},{at},{len(labels)})" for at, own in enumerate(conditions, 1))
        return Formula(f"MIN({tests})", np.argmax([own.values for own in conditions], axis=0) + 1)
