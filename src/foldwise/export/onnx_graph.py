"""A model as an ONNX graph, from operators that onnxruntime runs in float64."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from foldwise.columns.inputs import LabelInput, NumberInput
from foldwise.errors import InputError
from foldwise.export.arithmetic import Arithmetic
from foldwise.export.local_clocks import has_local_clock, on_local_clock
from foldwise.export.onnx_labels import exact_patterns, key_patterns, missing_pattern
from foldwise.export.spellings import NUMERAL, Spellings
from foldwise.model.evaluator import source_kinds
from foldwise.model.prediction import input_name, output_names
from foldwise.model.schema import ModelData
from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import Function, Operator
from foldwise.views.target_words import TargetWords

# The first versions with RegexFullMatch.
_OPSET, _IR_VERSION = 20, 9
_OPERATORS: dict[Operator | Function, str] = {
    "+": "Add",
    "-": "Sub",
    "*": "Mul",
    "/": "Div",
    "<": "Less",
    "<=": "LessOrEqual",
    ">": "Greater",
    ">=": "GreaterOrEqual",
    "abs": "Abs",
    "exp": "Exp",
    "ln": "Log",
    "sqrt": "Sqrt",
    "floor": "Floor",
    "power": "Pow",
    "greatest": "Max",
    "least": "Min",
}
_INPUTS = {
    "number": (TensorProto.DOUBLE, "A number; NaN where missing."),
    "date": (TensorProto.DOUBLE, "Days since 1970-01-01 UTC; NaN where missing."),
    "label": (TensorProto.STRING, "A label; empty where missing."),
    "boolean": (TensorProto.STRING, "true or false; empty where missing."),
}


def build_graph(model: ModelData) -> onnx.ModelProto:
    kinds, outputs = source_kinds(model), output_names(model)
    if not kinds:
        raise InputError.saying(
            "The model of '{column}' uses no column, and an ONNX graph needs an input to count "
            "the rows. Export it as SQL.",
            column=model.target.column,
        )
    names = {column: input_name(column, outputs) for column in kinds}
    for column, name in names.items():
        if name != column and name in kinds:
            raise InputError.saying(
                "In ONNX, the columns '{column}' and '{name}' would have the same name. Rename "
                "one and fit again.",
                column=column,
                name=name,
            )
    graph = _Graph(names, {column for column, kind in kinds.items() if kind == "label"})
    rows = graph.node("Shape", next(iter(names.values())))
    for name, value in zip(outputs, Arithmetic(model, graph).outputs(), strict=True):
        # Where every weight is 0, the value does not depend on the rows.
        graph.nodes.append(helper.make_node("Expand", [value, rows], [name]))
    types = [TensorProto.DOUBLE] * len(outputs)
    if model.target.classes:
        types[0] = TensorProto.STRING
    proto = helper.make_graph(
        graph.nodes,
        "foldwise",
        [_vector(names[column], *_INPUTS[kind]) for column, kind in kinds.items()],
        [_vector(name, kind) for name, kind in zip(outputs, types, strict=True)],
        graph.constants,
    )
    return helper.make_model(
        proto,
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="foldwise",
        producer_version=version("foldwise"),
        doc_string=TargetWords(model).title,
    )


def _vector(name: str, kind: int, description: str = "") -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, ["rows"], description)


class _Graph:
    """A value is the name of a tensor. Asking twice for the same one gives the same name."""

    def __init__(self, inputs: dict[str, str], labels: set[str]) -> None:
        self.inputs, self._labels = inputs, labels
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._made: dict[object, str] = {}
        self._prefix = "_"
        while any(name.startswith(self._prefix) for name in inputs.values()):
            self._prefix += "_"

    def _new_name(self, key: object) -> str:
        self._made[key] = f"{self._prefix}{len(self._made)}"
        return self._made[key]

    def constant(self, array: Array) -> str:
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self._made:
            self.constants.append(numpy_helper.from_array(array, self._new_name(key)))
        return self._made[key]

    def node(self, operator: str, *arguments: str | float, **attributes: Any) -> str:
        names = [
            value if isinstance(value, str) else self.constant(np.array(float(value)))
            for value in arguments
        ]
        key = (operator, *names, *attributes.items())
        if key not in self._made:
            output = self._new_name(key)
            self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return self._made[key]

    def read(self, model: ModelData) -> list[str]:
        return [
            self._position(self.inputs[entry.column], Spellings(entry, model.missing_words))
            if isinstance(entry, LabelInput)
            else self._number(entry, model)
            for entry in model.inputs
            if isinstance(entry, NumberInput | LabelInput)
        ]

    def _number(self, entry: NumberInput, model: ModelData) -> str:
        """A column of labels comes as text, though an expression may need its numbers."""
        cells = self.inputs[entry.column]
        if entry.column not in self._labels:
            is_moved = has_local_clock(model, entry)
            return on_local_clock(self, cells, model, entry.column) if is_moved else cells
        if entry.is_date:
            raise InputError.saying(
                "The model uses '{column}' both as labels and as dates, and ONNX cannot read a "
                "date from text. Export it as SQL.",
                column=entry.column,
            )
        is_numeral = self.node("RegexFullMatch", cells, pattern=NUMERAL)
        text = self.where(is_numeral, cells, self.constant(np.array("INF", dtype=object)))
        no_levels = Spellings(LabelInput(entry.name, entry.column, (), ()), model.missing_words)
        is_missing = self.node("RegexFullMatch", cells, pattern=missing_pattern(no_levels))
        number = self.node("Cast", text, to=TensorProto.DOUBLE)
        return self.where(is_missing, self.nothing(), number)

    def _position(self, text: str, spellings: Spellings) -> str:
        def matches(pattern: str) -> str:
            return self.node("RegexFullMatch", text, pattern=pattern)

        # No cell matches both an exact level and a key.
        patterns = [*exact_patterns(spellings), *key_patterns(spellings)]
        amounts = [self.where(matches(pattern), amount, 0.0) for pattern, amount in patterns]
        found = self.total([spellings.other, *amounts])
        return self.where(matches(missing_pattern(spellings)), spellings.missing, found)

    def step(self, name: str, values: Sequence[str]) -> list[str]:
        return list(values)

    def nothing(self) -> str:
        return self.constant(np.array(np.nan))

    def is_nothing(self, value: str) -> str:
        return self.node("IsNaN", value)

    def operate(self, left: str | float, operator: Operator, right: str | float) -> str:
        return self.node(_OPERATORS[operator], left, right)

    def call(self, function: Function, *arguments: str | float) -> str:
        return self.node(_OPERATORS[function], *arguments)

    def where(self, condition: str, then: str | float, otherwise: str | float) -> str:
        return self.node("Where", condition, then, otherwise)

    def total(self, values: Sequence[str | float]) -> str:
        return self.node("Sum", *(values or [0.0]))

    def look_up(self, table: Array, positions: Sequence[str]) -> str:
        flat = positions[0]
        for size, position in zip(table.shape[1:], positions[1:], strict=True):
            flat = self.operate(self.operate(flat, "*", size), "+", position)
        # A flawed cell has a negative position, and its row's result is not used.
        return self._gather(table.ravel(), self.call("greatest", flat, 0.0))

    def first_label(self, conditions: Sequence[str], labels: Sequence[str]) -> str:
        position = self.total([len(labels)])
        for index, condition in reversed(list(enumerate(conditions))):
            position = self.where(condition, index, position)
        return self._gather(np.array([*labels, ""], dtype=object), position)

    def _gather(self, values: Array, position: str) -> str:
        index = self.node("Cast", position, to=TensorProto.INT64)
        return self.node("Gather", self.constant(values), index)
