"""Small pieces of a SQLGlot tree."""

import math
from collections.abc import Iterable
from functools import cache
from typing import TypeAlias, cast

import sqlglot
from sqlglot import exp

from foldwise.errors import InputError
from foldwise.export.spellings import SPACES
from foldwise.export.sql_dialects import Dialect

Node: TypeAlias = exp.Expression


def _writable(text: str) -> str:
    if "\0" in text:
        raise InputError.saying(
            "{text!r} holds a null character, which SQL cannot write. Mend it and fit again.",
            text=text,
        )
    return text


def name(text: str) -> exp.Identifier:
    return exp.Identifier(this=_writable(text), quoted=True)


def string(text: str) -> Node:
    return exp.Literal.string(_writable(text))


def integer(value: int) -> Node:
    return exp.Literal(this=str(value), is_string=False)


def as_double(value: Node) -> Node:
    return exp.Cast(this=value, to=exp.DataType(this=exp.DataType.Type.DOUBLE))


def double(value: float, dialect: Dialect) -> Node:
    if value == -math.inf:
        return _parse(dialect.minus_infinity, dialect.name).copy()
    digits = repr(float(value))
    if dialect.casts_literals:
        return as_double(exp.Literal(this=digits, is_string=False))
    return exp.Literal(this=digits if "e" in digits else f"{digits}e0", is_string=False)


def divide(left: Node, right: Node, dialect: Dialect) -> Node:
    """The dialect's own division, which needs no cast between doubles."""
    rules = sqlglot.Dialect.get_or_raise(dialect.name)
    return exp.Div(
        this=left, expression=right, typed=rules.TYPED_DIVISION, safe=rules.SAFE_DIVISION
    )


def call(function: str, *arguments: Node) -> Node:
    """Written as given: SQLGlot would wrap some known functions in its own handling of NULL."""
    return exp.Anonymous(this=function, expressions=list(arguments))


def case(
    branches: Iterable[tuple[Node, Node]], otherwise: Node | None = None, of: Node | None = None
) -> Node:
    ifs = [exp.If(this=when, true=then) for when, then in branches]
    return exp.Case(this=of, ifs=ifs, default=otherwise) if ifs else otherwise or exp.Null()


def is_among(value: Node, words: Iterable[str], dialect: Dialect) -> Node:
    return exp.In(this=value, expressions=[exp.Var(this=_word_list(tuple(words), dialect.name))])


@cache
def _word_list(words: tuple[str, ...], dialect: str) -> str:
    """Written once and on one line, because every column repeats it."""
    return ", ".join(string(word).sql(dialect) for word in words)


@cache
def _parse(template: str, dialect: str) -> Node:
    return cast(Node, sqlglot.parse_one(template, read=dialect))


def fill(template: str, x: Node, dialect: Dialect) -> Node:
    """One of the dialect's templates, applied to `x`."""
    tree = _parse(template, dialect.name).copy()
    blanks = {"x": x, "spaces": string(SPACES)}
    for column in list(tree.find_all(exp.Column)):
        if column.name in blanks:
            column.replace(blanks[column.name].copy())
    return tree
