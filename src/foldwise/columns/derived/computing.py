"""Computing derived columns, and a table whose partitions load them like any other column."""

import itertools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from foldwise.columns.derived.expressions import DATE_PARTS, Derivation, Expression, written
from foldwise.columns.derived.operations import apply, cell_input, cell_value
from foldwise.columns.inputs import LabelInput
from foldwise.errors import InputError
from foldwise.messages import Message, say, sentences
from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import LARGEST, NUMPY
from foldwise.reading.cells.categories import as_text
from foldwise.reading.cells.converting import Conversion, convert
from foldwise.reading.levels import LevelLookup, LevelRule
from foldwise.reading.partitions import side_by_side
from foldwise.reading.storage.pieces import frame_of
from foldwise.reading.table import Locate, Partition, Table


def derive(
    derivation: Derivation,
    sources: Mapping[str, pl.Series],
    locate: Locate,
    used: Callable[[], Array] | None = None,
) -> pl.Series:
    """The typed column, from its typed sources.

    A row where it is undefined is an error, unless the row is not `used`; then it is missing.
    """

    def compute(part: Expression) -> Array:
        if part.column is not None:
            return _read(part, sources[part.column], locate)
        operands = [compute(operand) for operand in part.operands]
        value, undefined = apply(NUMPY, part, operands)
        overflows = np.abs(value) > LARGEST
        is_wrong = overflows if undefined is None else overflows | undefined
        if not is_wrong.any():
            return value
        if (counts := is_wrong if used is None else is_wrong & used()).any():
            row = int(counts.argmax())
            shown = [float(own[row] if own.ndim else own) for own in operands]
            raise InputError.saying(
                "In {name}, {place}: {fault}",
                name=derivation.name,
                place=locate(row),
                fault=_explain(part, shown),
            )
        return np.where(is_wrong, np.nan, value)

    numbers = pl.Series(compute(derivation.expression) + 0.0, nan_to_null=True)
    if derivation.kind == "number":
        return numbers.alias(derivation.name)
    if not derivation.labels:
        return as_text(numbers).alias(derivation.name)
    positions = (numbers - derivation.first).cast(pl.UInt32)
    return pl.Series(derivation.labels).gather(positions).alias(derivation.name)


def _read(part: Expression, cells: pl.Series, locate: Locate) -> Array:
    if isinstance(entry := cell_input(part), LabelInput):
        return cell_value(NUMPY, part, LevelLookup(entry.levels)(cells))
    if not cells.dtype.is_numeric():  # the model also uses the column as labels
        cells = convert(cells, Conversion(part.kind), locate)
    return cells.cast(pl.Float64).to_numpy()


def _explain(part: Expression, operands: list[float]) -> Message:
    if part.operation == "cut":
        return say(
            "the value {value:.10g} is in no interval. Each holds its upper break but not its "
            "lower. Mend the value, or widen the breaks, as far as -Inf and Inf.",
            value=operands[0],
        )
    numbers = tuple(Expression("number", value=value) for value in operands)
    result = written(Expression(part.operation, numbers))
    if part.operation == "/" and not operands[1]:
        fault = say(
            "{divisor} is 0, and nothing can be divided by 0.", divisor=written(part.operands[1])
        )
    elif part.operation in ("+", "-", "*", "/", "exp"):
        fault = say("{result} is too large.", result=result)
    else:
        fault = say("{result} is not a finite number.", result=result)
    return sentences(fault, say("Mend the value or change the formula."))


def calendar_sources(derived: Iterable[Derivation]) -> set[str]:
    """The columns whose month, hour and so on are taken, which go by their own clocks."""
    parts = (part for own in derived for part in own.expression.parts())
    return {source for part in parts if part.operation in DATE_PARTS for source in part.sources}


@dataclass(frozen=True)
class Deriver:
    """What a table's partitions need in order to compute its derived columns."""

    derived: Mapping[str, Derivation]
    spellings: Mapping[str, str] = field(default_factory=dict)  # of sources, in this table
    # A row is not used, and so not refused, if it lacks one of `needed` or has 0 in one of `sizes`.
    needed: Collection[str] = ()
    sizes: Collection[str] = ()

    def extend(self, table: Table) -> Table:
        if not self.derived:
            return table
        rules = {name: LevelRule(tuple(own.labels)) for name, own in self.derived.items()}
        return replace(
            table,
            kinds=table.kinds | {name: own.kind for name, own in self.derived.items()},
            partitions=[DerivedPartition(partition, self) for partition in table.partitions],
            level_rules={**table.level_rules, **rules},
        )


class DerivedPartition:
    """A `Partition` with more columns, which are computed whenever they are loaded."""

    def __init__(self, stored: Partition, deriver: Deriver) -> None:
        self.stored, self._deriver = stored, deriver
        self.start, self.rows = stored.start, stored.rows
        self.batches = getattr(stored, "batches", ())  # a cluster sends it to where these lie

    def locate(self, row: int) -> str:
        return self.stored.locate(row)

    def load(self, columns: Sequence[str]) -> pl.DataFrame:
        derived, spellings = self._deriver.derived, self._deriver.spellings
        wanted = [derived[name] for name in columns if name in derived]
        spelled = {s: spellings.get(s, s) for own in wanted for s in own.expression.sources}
        plain = [name for name in columns if name not in derived]
        found = self.stored.load(list(dict.fromkeys([*plain, *spelled.values()]))).to_dict()
        sources = {name: found[spelling] for name, spelling in spelled.items()}
        found |= {own.name: derive(own, sources, self.locate, self._used) for own in wanted}
        return frame_of([found[name] for name in columns], self.rows)

    def _used(self) -> Array:
        needed, sizes = self._deriver.needed, self._deriver.sizes
        frame, used = self.stored.load(list({*needed, *sizes})), np.ones(self.rows, bool)
        for name in needed:
            used &= frame[name].alias("").is_not_null().to_numpy()
        for name in sizes:
            used &= frame[name].to_numpy() != 0
        return used

    def load_numbers(self, columns: Sequence[str]) -> Array:
        return side_by_side(self._runs(columns, lambda n: [self.stored.load_numbers(n)]), self.rows)

    def number_runs(self, columns: Sequence[str]) -> list[Array]:
        return self._runs(columns, self.stored.number_runs)

    def _runs(
        self, columns: Sequence[str], of_stored: Callable[[list[str]], list[Array]]
    ) -> list[Array]:
        runs: list[Array] = []
        for is_derived, group in itertools.groupby(columns, self._deriver.derived.__contains__):
            names = list(group)
            if is_derived:
                frame = self.load(list(dict.fromkeys(names)))
                runs += [frame[name].to_numpy()[:, None] for name in names]
            else:
                runs += of_stored(names)
        return runs
