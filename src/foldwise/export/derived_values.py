"""A formula's expressions in SQL and ONNX, from the cells that they read."""

from collections.abc import Sequence

from foldwise.columns.derived.expressions import Derivation, Expression
from foldwise.columns.derived.operations import apply, cell_value, is_zero
from foldwise.columns.inputs import Input, LabelInput
from foldwise.numerics.ops import LARGEST, Ops, V, indicator
from foldwise.reading.levels import LevelLookup


def cells_of(expressions: Sequence[Expression]) -> list[Expression]:
    """The parts that read a column."""
    parts = (part for expression in expressions for part in expression.parts())
    return list(dict.fromkeys(part for part in parts if part.column is not None))


def compute_expressions(
    ops: Ops[V],
    expressions: Sequence[Expression],
    cells: Sequence[V],
    flaws: Sequence[V],
    carried: Sequence[V],
) -> tuple[list[V], list[V], list[V]]:
    """Their values, the flaws with theirs added, and `carried`, all as they are after the steps.

    `cells` has what was read for each of `cells_of`. Each depth is a step of its own: an
    operation may use an operand several times, so nested SQL would grow exponentially.
    """

    def is_infinite(x: V) -> V:
        return ops.operate(ops.call("abs", x), ">", LARGEST)

    parts = {part: part.depth for own in expressions for part in own.parts()}
    known = {
        # An unreadable cell is a huge number, which would make a database overflow.
        part: cell_value(ops, part, ops.where(is_infinite(x), ops.nothing(), x))
        for part, x in zip(cells_of(expressions), cells, strict=True)
    }
    flaws, carried = list(flaws), list(carried)
    for depth in range(max(parts.values()) + 1):
        fresh = [part for part in parts if parts[part] == depth and part.operands]
        for part in fresh:
            operands = [known[o] if o in known else apply(ops, o, [])[0] for o in part.operands]
            known[part], undefined = apply(ops, part, operands)
            flaws += [] if undefined is None else [indicator(ops, undefined)]
        needed = {own for part in parts if parts[part] > depth for own in part.operands}
        kept = [part for part in known if part in needed or part in expressions]
        values = [ops.total(flaws), *(known[part] for part in kept), *carried]
        count, *values = ops.step(f"depth{depth}", values)
        known, carried = dict(zip(kept, values, strict=False)), values[len(kept) :]
        flaws = [count, *(indicator(ops, is_infinite(known[part])) for part in fresh)]
    return [known[expression] for expression in expressions], flaws, carried


def as_input(ops: Ops[V], derivation: Derivation, entry: Input, value: V) -> V:
    """The number itself, or the position of the level that it stands for."""
    if not isinstance(entry, LabelInput):
        return value
    lookup = LevelLookup(entry.levels)
    moves = [
        ops.where(is_zero(ops, ops.operate(value, "-", derivation.value_of(level))), move, 0.0)
        for move, level in enumerate(entry.levels, -lookup.unseen)
        if level is not None
    ]
    return ops.where(ops.is_nothing(value), lookup.missing, ops.total([lookup.unseen, *moves]))
