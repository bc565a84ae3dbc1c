"""The flag of a number's missing cells."""

from foldwise.columns.inputs import Factor, NumberInput
from foldwise.design.bases.basis import Basis, Number
from foldwise.numerics.ops import Ops, V, indicator


class MissingFlag(Basis):
    """One column: 1 where the cell is missing, and 0 elsewhere."""

    is_numeric = False

    def column(self, ops: Ops[V], entry: NumberInput, factor: Factor, x: V) -> V:
        return indicator(ops, ops.is_nothing(x))

    def indices(self, entry: NumberInput) -> range:
        return range(1)

    def name(self, number: Number, index: int) -> str:
        return f"{number.column}[missing]"
