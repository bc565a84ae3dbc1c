"""What every basis provides, and the number that it is a function of."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from msgspec.structs import astuple, replace

from foldwise.columns.derived.expressions import numeral
from foldwise.columns.inputs import Factor, NumberInput, held
from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import NUMPY, Ops, V

# One summand of a factor: what it multiplies (None is 1), a whole number, and the powers of a
# fold's statistics in it, as pairs of `Statistic.of` and an exponent.
Summand = tuple[Factor | None, int, tuple[tuple[int, int], ...]]


class Number(NumberInput, frozen=True, kw_only=True):
    """An input, with what only training needs. `mean` and `knots` are set if its basis learns."""

    shift: float  # a rough centre, which only guards against rounding
    ends: tuple[float, float]  # its least and greatest value in all rows
    has_missing: bool
    precision: float  # the relative rounding error of its cells
    basis: str = "power"
    df: int = 0  # how many columns a basis that learns is asked for
    inner_knots: tuple[float, ...] = ()  # those that the formula chose

    def saved(self, mean: float) -> NumberInput:
        inherited = astuple(self)[: len(NumberInput.__struct_fields__)]
        return replace(NumberInput(*inherited), mean=mean)


class Basis(ABC):
    """Numbered functions of one number x, which is nothing (NaN or NULL) in a missing cell.

    The defaults suit a basis whose columns are stored in blocks just as they are saved.
    """

    function: str | None = None  # a formula asks for it as function(x, df)
    is_numeric = True  # false for 0/1 columns, which are not standardised
    takes_centre = False  # whether a saved factor is centred on the training mean
    # The index of a column that is 1 less all the others, as a label's first level is. A model has
    # it only under a penalty, which would otherwise draw the rest towards what it stands for.
    baseline: int | None = None

    @abstractmethod
    def column(self, ops: Ops[V], entry: NumberInput, factor: Factor, x: V) -> V:
        """The factor's value, for training, `predict`, SQL and ONNX alike."""

    @abstractmethod
    def indices(self, entry: NumberInput) -> range:
        """Those that a factor in a model file may have."""

    def name(self, number: Number, index: int) -> str:
        knots = ", ".join(map(numeral, number.inner_knots))
        size = f"knots=c({knots})" if knots else number.df
        return f"{self.function}({number.name}, {size})[{index + 1}]"

    def learn(self, number: Number, x: Array, w: Array, ends: tuple[float, float]) -> Number:
        """Place knots, from a sorted, weighted sample of the training rows and their full range."""
        return number

    def write_shared(self, number: Number, x: Array, columns: Mapping[Factor, Array]) -> None:
        """Fill each factor's array with its shared column. A basis may share work among them."""
        for factor, out in columns.items():
            out[:] = self.column(NUMPY, number, factor, x)

    def in_shared(self, number: Number, factor: Factor, centred: bool) -> list[Summand]:
        """A fold's own factor, as a sum of shared columns."""
        return [(factor, 1, ())]

    def in_user_units(self, number: Number, factor: Factor, centred: bool) -> list[Summand]:
        """A fold's own factor, as a sum of those whose coefficients users are shown."""
        return [(factor, 1, ())]

    def lowered(self, factor: Factor) -> tuple[Factor, ...]:
        """The factor one step down: a product is centred only if the model has that too."""
        return ()


def filled(ops: Ops[V], entry: NumberInput, x: V) -> V:
    """x, with the training mean in missing cells, held to its limits."""
    return held(ops, ops.where(ops.is_nothing(x), entry.mean, x), entry.limits)
