"""Settling what a formula's expressions mean, once the kinds of their columns are known."""

import math
from collections.abc import Mapping, Sequence

import polars as pl
from msgspec.structs import replace

from foldwise.columns.derived.expressions import DATE_PARTS, Derivation, Expression, find_fault
from foldwise.errors import InputError
from foldwise.messages import say
from foldwise.reading.cells.dates import read_iso_dates
from foldwise.reading.cells.vocabulary import CLOCK_TIME
from foldwise.reading.table import Kind, Notation, Table

_PLURALS = {"number": say("numbers"), "date": say("dates"), "boolean": say("booleans")}


def bind(
    derived: Sequence[Derivation], table: Table, wanted: Mapping[str, Kind | None]
) -> tuple[Derivation, ...]:
    """`wanted` has the kind that a derived column's role asks for, if it asks for one."""
    found = []
    for derivation in derived:
        name, kind = derivation.name, wanted.get(derivation.name)
        try:
            expression = _bound(derivation.expression, table)
        except InputError as error:
            raise InputError.saying("In {name}: {fault}", name=name, fault=error.message) from error
        if fault := find_fault(expression):
            raise InputError.saying("In {name}: {fault}", name=name, fault=fault)
        if kind == "number" and expression.breaks:
            raise InputError.saying(
                "{name} gives labels, and a number is needed in its place.", name=name
            )
        if kind != "number" and expression.is_truth:
            found.append(Derivation(name, expression, "boolean"))
        else:
            is_label = kind == "label" or expression.breaks
            found.append(Derivation(name, expression, "label" if is_label else "number"))
    return tuple(found)


def _bound(part: Expression, table: Table) -> Expression:
    if part.column is not None:
        # Labels are read as numbers here, as are the years in C(year) + I(year > 2010):treated.
        kind = table.kinds[part.column]
        return replace(part, kind="number" if kind == "label" else kind)
    if part.operation in DATE_PARTS:
        [dates] = part.operands
        kind, notation = (
            table.kinds[str(dates.column)],
            table.notations.get(str(dates.column), Notation()),
        )
        if part.operation == "hour" and notation.unit == CLOCK_TIME:
            return part
        if kind == "label" and notation.is_zoned:
            raise InputError.saying(
                "'{column}' is also used as labels, which do not keep its time zone. Give "
                "{operation} a copy of the column.",
                column=dates.column,
                operation=part.operation,
            )
        if kind not in ("date", "label"):
            raise InputError.saying(
                "{operation} needs dates, and '{column}' holds {kind}. Write them as 2024-03-14.",
                operation=part.operation,
                column=dates.column,
                kind=_PLURALS[kind],
            )
        return replace(part, operands=(replace(dates, kind="date"),))
    if any(operand.operation == "text" for operand in part.operands):
        return _compared_with_text(part, table)
    return replace(part, operands=tuple(_bound(operand, table) for operand in part.operands))


def _compared_with_text(part: Expression, table: Table) -> Expression:
    cells, literal = sorted(part.operands, key=lambda operand: operand.column is None)
    name, text = str(cells.column), literal.text.strip()
    if (kind := table.kinds[name]) != "label":
        number = Expression("number", value=_as_number(text, name, kind))
        operands = (number if own is literal else _bound(own, table) for own in part.operands)
        return replace(part, operands=tuple(operands))
    if part.operation not in ("==", "!="):
        raise InputError.saying(
            "'{name}' holds labels, which have no order. Compare them by == or !=.", name=name
        )
    if not text:
        raise InputError.saying("An empty cell is missing, so no label equals an empty text.")
    keeps_case = table.level_rules[name].keeps_case
    equal = Expression("is", column=name, kind="label", text=text, keeps_case=keeps_case)
    return equal if part.operation == "==" else Expression("!", (equal,))


def _as_number(text: str, name: str, kind: Kind) -> float:
    if kind == "date":
        days = read_iso_dates(pl.Series([text]))
        value, example = None if days is None else days[0], '"2024-03-14"'
    elif kind == "boolean":
        value, example = {"false": 0, "true": 1}.get(text.lower()), say("TRUE or FALSE")
    else:
        value, example = pl.Series([text]).cast(pl.Float64, strict=False)[0], say("a number")
    if value is None or not math.isfinite(value):
        raise InputError.saying(
            "'{name}' holds {kind}, and '{text}' is not one. Write {example}.",
            name=name,
            kind=_PLURALS[kind],
            text=text,
            example=example,
        )
    return float(value)
