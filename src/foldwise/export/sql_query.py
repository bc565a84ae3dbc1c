"""A model as one SELECT: a subquery for each step of its arithmetic."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import reduce

import numpy as np
import sqlglot
from sqlglot import exp

from foldwise.columns.inputs import LabelInput, NumberInput
from foldwise.errors import InputError
from foldwise.export.arithmetic import Arithmetic
from foldwise.export.spellings import Spellings
from foldwise.export.sql_cells import LabelReader, read_number
from foldwise.export.sql_dialects import Dialect, find_dialect
from foldwise.export.sql_syntax import Node, call, case, divide, double, integer, name, string
from foldwise.model.prediction import input_name, output_names
from foldwise.model.schema import ModelData
from foldwise.notes import listed
from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import Function, Operator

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
_LONGEST_INDENTED = 1_000_000  # bytes; nobody reads more, and indents would double it
_TABLE_PART = r'"(?:[^"]|"")+"|[^."]+'
_SOURCE = "source"


def write_query(
    model: ModelData,
    dialect_name: str,
    table: str,
    keep: Sequence[str],
    contributions: bool = False,
) -> str:
    dialect = find_dialect(dialect_name)
    if isinstance(keep, str):
        keep = [column.strip() for column in keep.split(",") if column.strip()]
    keep = list(dict.fromkeys(keep))
    query = _Query(dialect, _table(table), keep)
    predictions = Arithmetic(model, query).outputs(query.carry if contributions else None)
    outputs = [*output_names(model), *query.carried]
    names = _allowed_names([*(input_name(column, outputs) for column in keep), *outputs], dialect)
    select = query.finish(predictions, [name(text) for text in names])
    sql = _within_limit(select, dialect)
    if model.shapes and dialect.advice_for_shapes:
        sql += f"/* {dialect.advice_for_shapes} */\n"
    return _without_variables(sql, select) if dialect.expands_variables else sql


def _within_limit(select: exp.Select, dialect: Dialect) -> str:
    """The query's text, on one line if the indents would make it too long."""
    most = dialect.longest_query or math.inf
    for pretty, limit in [(True, min(most, _LONGEST_INDENTED)), (False, most)]:
        sql = select.sql(dialect.name, pretty=pretty, max_text_width=120) + "\n"
        if (size := len(sql.encode())) <= limit:
            return sql
    raise InputError.saying(
        "The query takes {size:,} bytes, and {name} allows {most:,}. Fit the model with fewer "
        "columns or levels, or export it as ONNX.",
        size=size,
        name=dialect.name,
        most=most,
    )


def _without_variables(sql: str, select: exp.Select) -> str:
    """A string can be cut in two at `${`, since adjacent strings are joined. A name cannot."""
    for identifier in select.find_all(exp.Identifier):
        if "${" in identifier.name:
            raise InputError.saying(
                "Spark would take the '${{' in the name '{name}' for a variable. Rename the "
                "column or table, and fit again if the model uses it.",
                name=identifier.name,
            )
    return sql.replace("${", "$' '{")


def _table(text: str) -> Node:
    """Dots set off a schema and a catalogue, unless they are inside double quotes."""
    if not text.strip():
        raise InputError.saying("--table is empty. Name the table or view that holds the rows.")
    parts = [text]
    if re.fullmatch(rf"(?:{_TABLE_PART})(?:\.(?:{_TABLE_PART})){{0,2}}", text):
        parts = re.findall(_TABLE_PART, text)
        parts = [part[1:-1].replace('""', '"') if part[0] == '"' else part for part in parts]
    names = dict(zip(["this", "db", "catalog"], map(name, reversed(parts)), strict=False))
    return exp.Table(**names, alias=exp.TableAlias(this=name(_SOURCE)))


def _allowed_names(names: list[str], dialect: Dialect) -> list[str]:
    allowed = names
    if banned := dialect.not_in_names:
        allowed = [re.sub(banned, "_", re.sub(f"{banned}$", "", text)) for text in names]
    seen = [text.encode()[: dialect.longest_name] for text in allowed]
    counts = Counter(seen)
    if clashing := [text for text, short in zip(names, seen, strict=True) if counts[short] > 1]:
        raise InputError.saying(
            "In {name}, the columns {clashing} would have the same name. Give them short, "
            "plain names and fit again.",
            name=dialect.name,
            clashing=listed(clashing),
        )
    return allowed


def _column(table: str, column: str) -> Node:
    """Qualified, so that no alias hides it and SQLite does not take an absent one for text."""
    return exp.Column(this=name(column), table=name(table))


def _bracketed(value: Node) -> Node:
    return exp.Paren(this=value) if isinstance(value, exp.Binary) else value


def _add(left: Node, right: Node) -> Node:
    return exp.Add(this=left, expression=right)


class _Query:
    """Only the innermost SELECT sees the user's names, so they cannot clash with the aliases."""

    def __init__(self, dialect: Dialect, table: Node, keep: Sequence[str]) -> None:
        self.dialect, self.source = dialect, table
        self.kept = [_column(_SOURCE, column) for column in keep]
        self.carried: list[str] = []  # the names of the outputs that are kept after those columns
        self._table_name = table.name
        self._listed: dict[str, exp.Select] = {}

    def carry(self, title: str, value: Node) -> None:
        """Take an output through the remaining steps. It comes after the predictions."""
        self.carried.append(title)
        self.kept.append(value)

    def finish(self, outputs: Sequence[Node], names: Sequence[exp.Identifier]) -> exp.Select:
        if self._listed:  # the WITH stays inside, so that the query can follow a user's own
            steps = exp.select("*").from_(self.source, copy=False)
            for title, step in self._listed.items():
                steps.with_(title, as_=step, copy=False)
            self.source = steps.subquery("steps", copy=False)
        columns = len(self.kept) - len(self.carried)
        return self.select([*self.kept[:columns], *outputs, *self.kept[columns:]], names)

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

    def step(self, name: str, values: Sequence[Node]) -> list[Node]:
        kept = len(self.kept)
        aliases = [f"kept_{i}" for i in range(kept)] + [f"{name}_{i}" for i in range(len(values))]
        select = self.select([*self.kept, *values], [exp.Identifier(this=a) for a in aliases])
        fence = sqlglot.parse_one(f"SELECT 1 {self.dialect.fence}", read=self.dialect.name)
        for clause in ("limit", "offset"):
            select.set(clause, fence.args.get(clause))
        self.source = self._as_source(select, f"{name}_step")
        columns: list[Node] = [exp.Column(this=exp.Identifier(this=alias)) for alias in aliases]
        self.kept = columns[:kept]
        return columns[kept:]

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
            cell = _column(_SOURCE, entry.column)
            if isinstance(entry, LabelInput):
                labels[position] = LabelReader(Spellings(entry, model.missing_words), self.dialect)
                values.append(labels[position].text(cell))
            elif isinstance(entry, NumberInput):
                values.append(read_number(cell, entry, model, self.dialect))
        if values:
            values = self.step("cell", values)
        if labels:
            keys = [labels[i].key(v) if i in labels else v for i, v in enumerate(values)]
            values = self.step("key", keys)
        return [labels[i].position(v) if i in labels else v for i, v in enumerate(values)]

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
