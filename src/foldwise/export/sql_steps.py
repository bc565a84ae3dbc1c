"""The operations of `Ops` in SQL, with a subquery for each step."""

import re
from collections.abc import Sequence
from functools import reduce

import numpy as np
import sqlglot
from sqlglot import exp

from foldwise.columns.inputs import LabelInput, NumberInput
from foldwise.errors import InputError
from foldwise.export.local_clocks import has_local_clock, on_local_clock
from foldwise.export.spellings import Spellings
from foldwise.export.sql_cells import LabelReader, has_offset, read_number
from foldwise.export.sql_dialects import Dialect
from foldwise.export.sql_syntax import Node, call, case, divide, double, integer, name, string
from foldwise.model.schema import ModelData
from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import Function, Operator, indicator

_OPERATORS: dict[Operator, type[Node]] = {
    "+": exp.Add,
    "-": exp.Sub,
    "*": exp.Mul,
    "<": exp.LT,
    "<=": exp.LTE,
    ">": exp.GT,
    ">=": exp.GTE,
}
# Longer sums are bracketed in groups, since parsers limit the depth of an expression.
_LONGEST_SUM = 16
_LONGEST_TITLE = 54  # bytes; PostgreSQL cuts a name at 63
_MOST_ARGUMENTS = 100  # SQLite allows 127
SOURCE = "source"  # the alias of the user's table


def _column(table: str, column: str) -> Node:
    """Qualified, so that no alias hides it and SQLite does not take an absent one for text."""
    return exp.Column(this=name(column), table=name(table))


def _readable(titles: Sequence[str], others: Sequence[str]) -> list[exp.Identifier]:
    """Names that every database allows and tells apart."""
    taken, names = set(others), []
    for position, title in enumerate(titles):
        text = re.sub(r"[^\w:]+", "_", title).encode()[:_LONGEST_TITLE].decode(errors="ignore")
        while text.casefold() in taken or not text:
            text += f"_{position}"
        taken.add(text.casefold())
        names.append(name(text))
    return names


def _bracketed(value: Node) -> Node:
    return exp.Paren(this=value) if isinstance(value, exp.Binary) else value


def _add(left: Node, right: Node) -> Node:
    return exp.Add(this=left, expression=right)


class Query:
    """Only the innermost SELECT sees the user's names, so they cannot clash with the aliases."""

    def __init__(self, dialect: Dialect, table: Node, keep: Sequence[str]) -> None:
        self.dialect, self.source = dialect, table
        # Groups of named values that are taken through every step, until they are released.
        self.held = {"kept": {column: _column(SOURCE, column) for column in keep}}
        self._table_name = table.name
        self._listed: dict[str, exp.Select] = {}

    def release(self, group: str) -> list[Node]:
        return list(self.held.pop(group).values())

    def finish(self, outputs: Sequence[Node], names: Sequence[exp.Identifier]) -> exp.Select:
        if self._listed:  # the WITH stays inside, so that the query can follow a user's own
            steps = exp.select("*").from_(self.source, copy=False)
            for title, step in self._listed.items():
                steps.with_(title, as_=step, copy=False)
            self.source = steps.subquery("steps", copy=False)
        return self.select([*self.release("kept"), *outputs], names)

    def select(self, values: Sequence[Node], names: Sequence[exp.Identifier]) -> exp.Select:
        most = self.dialect.most_columns
        if most and len(values) > most:
            raise InputError.saying(
                "The query needs {count:,} columns, and {name} allows {most:,}. Fit the model "
                "with fewer columns, or export it as ONNX.",
                count=len(values),
                name=self.dialect.name,
                most=most,
            )
        aliased = [exp.Alias(this=v, alias=alias) for v, alias in zip(values, names, strict=True)]
        return exp.Select(expressions=aliased).from_(self.source, copy=False)

    def step(self, name: str, values: Sequence[Node], titles: Sequence[str] = ()) -> list[Node]:
        """Any `titles` name the values for a reader."""
        held = [(group, key) for group, own in self.held.items() for key in own]
        texts = [f"{group}_held_{i}" for i, (group, _) in enumerate(held)]
        texts += [f"{name}_{i}" for i in range(len(values) - len(titles))]
        aliases = [exp.Identifier(this=text) for text in texts] + _readable(titles, texts)
        values = [*(self.held[group][key] for group, key in held), *values]
        select = self.select(values, aliases)
        fence = sqlglot.parse_one(f"SELECT 1 {self.dialect.fence}", read=self.dialect.name)
        for clause in ("limit", "offset"):
            select.set(clause, fence.args.get(clause))
        self.source = self._as_source(select, f"{name}_step")
        columns: list[Node] = [exp.Column(this=alias) for alias in aliases]
        for (group, key), column in zip(held, columns, strict=False):
            self.held[group][key] = column
        return columns[len(held) :]

    def _as_source(self, select: exp.Select, title: str) -> Node:
        if self.dialect.nests_steps:
            return select.subquery(title, copy=False)
        while title in self._listed or title == self._table_name.lower():
            title += "_"
        self._listed[title] = select
        return exp.Table(this=exp.Identifier(this=title))

    def read(self, model: ModelData) -> list[Node]:
        values, labels = [], {}
        for position, entry in enumerate(model.inputs):
            cell = _column(SOURCE, entry.column)
            if isinstance(entry, LabelInput):
                labels[position] = LabelReader(Spellings(entry, model.missing_words), self.dialect)
                values.append(labels[position].text(cell))
            elif isinstance(entry, NumberInput):
                values.append(read_number(cell, entry, model, self.dialect))
        if local := [at for at, own in enumerate(model.inputs) if has_local_clock(model, own)]:
            values = self._on_local_clocks(model, values, local)
        if values:
            values = self.step("cell", values)
        if labels:
            keys = [labels[i].key(v) if i in labels else v for i, v in enumerate(values)]
            values = self.step("key", keys)
        return [labels[i].position(v) if i in labels else v for i, v in enumerate(values)]

    def _on_local_clocks(
        self, model: ModelData, values: list[Node], local: Sequence[int]
    ) -> list[Node]:
        """A time with no offset is on the model's clock already, as it is for `predict`."""
        columns = [model.inputs[at].column for at in local]
        flags = [has_offset(_column(SOURCE, column), self.dialect) for column in columns]
        read = self.step("utc", [*values, *(indicator(self, flag) for flag in flags)])
        values, flags = read[: len(values)], read[len(values) :]
        for at, column, flag in zip(local, columns, flags, strict=True):
            moved = on_local_clock(self, values[at], model, column)
            values[at] = self.where(self.operate(flag, ">", 0), moved, values[at])
        return values

    def _node(self, value: Node | float) -> Node:
        return double(value, self.dialect) if isinstance(value, int | float) else value

    def nothing(self) -> Node:
        return exp.Null()

    def is_nothing(self, value: Node) -> Node:
        return exp.Is(this=value, expression=exp.Null())

    def operate(self, left: Node | float, operator: Operator, right: Node | float) -> Node:
        this, other = self._node(left), self._node(right)
        if operator in "+-*/":
            this, other = _bracketed(this), _bracketed(other)
        if operator == "/":
            return divide(this, other, self.dialect)
        return _OPERATORS[operator](this=this, expression=other)

    def call(self, function: Function, *arguments: Node | float) -> Node:
        renamed = {"greatest": "max", "least": "min"} if self.dialect.name == "sqlite" else {}
        if len(arguments) > _MOST_ARGUMENTS:  # only of the greatest or the least
            first = self.call(function, *arguments[:_MOST_ARGUMENTS])
            return self.call(function, first, *arguments[_MOST_ARGUMENTS:])
        return call(renamed.get(function, function).upper(), *map(self._node, arguments))

    def where(self, condition: Node, then: Node | float, otherwise: Node | float) -> Node:
        if isinstance(condition, exp.Is) and condition.this is otherwise:
            return call("COALESCE", self._node(otherwise), self._node(then))
        return case([(condition, self._node(then))], self._node(otherwise))

    def total(self, values: Sequence[Node | float]) -> Node:
        terms = [self._node(value) for value in values or [0.0]]
        while len(terms) > _LONGEST_SUM:
            groups = [terms[i : i + _LONGEST_SUM] for i in range(0, len(terms), _LONGEST_SUM)]
            terms = [_bracketed(reduce(_add, group)) for group in groups]
        return reduce(_add, terms)

    def look_up(self, table: Array, positions: Sequence[Node]) -> Node:
        def value(cells: Array) -> Node:
            return self.look_up(cells, positions[1:]) if positions[1:] else self._node(float(cells))

        branches = [(integer(i), value(cells)) for i, cells in enumerate(table) if np.any(cells)]
        return case(branches, self._node(0.0), of=positions[0])

    def first_label(self, conditions: Sequence[Node], labels: Sequence[str]) -> Node:
        return case(zip(conditions, map(string, labels), strict=True))
