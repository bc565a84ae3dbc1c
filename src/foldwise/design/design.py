"""From a formula and its columns to the terms of a model and the shared columns behind them."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from foldwise.columns.atoms import Atom, Transform
from foldwise.design.layout import Base, Layout, LevelRun, Template
from foldwise.errors import InputError
from foldwise.limits import MAX_TERMS
from foldwise.numerics.arrays import EPSILON


@dataclass(frozen=True)
class Number:
    name: str
    column: str
    transforms: tuple[Transform, ...]
    is_date: bool
    shift: float
    scale: float
    has_missing: bool
    precision: float = EPSILON
    spline_df: int = 0
    # A spline's knots and its stand-in for missing cells belong to one set of training rows.
    knots: tuple[float, ...] = ()
    fill: float = 0.0

    @property
    def atom(self) -> Atom:
        """As the profile knows it."""
        return Atom(self.column, self.transforms)


@dataclass(frozen=True)
class Label:
    name: str
    column: str
    levels: tuple[str | None, ...]
    is_boolean: bool = False

    def level_name(self, index: int) -> str:
        level = self.levels[index]
        return (
            level if level is not None else "(missing)" if "missing" in self.levels else "missing"
        )


class Part(NamedTuple):
    """A numeric factor."""

    number: int
    kind: Literal["power", "spline", "missing"]
    order: int = 0


class Product(NamedTuple):
    """Numeric factors times one level of each label: a column for each combination of levels."""

    parts: tuple[Part, ...] = ()
    labels: tuple[int, ...] = ()

    def lowered(self) -> Iterator["Product"]:
        """Each product that has one power, one spline or one label less."""
        for i, part in enumerate(self.parts):
            lower = part._replace(order=part.order - 1)
            left = (lower,) if part.kind == "power" and lower.order else ()
            yield self._replace(parts=(*self.parts[:i], *left, *self.parts[i + 1 :]))
        for label in self.labels:
            yield self.without(label)

    def without(self, label: int) -> "Product":
        return self._replace(labels=tuple(other for other in self.labels if other != label))


@dataclass(frozen=True)
class Wanted:
    """A product that the model contains."""

    product: Product
    written: tuple[Part | int, ...]  # its parts and labels in the order that names it
    degree: int = 1


# One summand of a factor: what it multiplies (None is 1), a whole number, and powers of bases.
_Summand = tuple[Part | None, int, tuple[tuple[int, int], ...]]


@dataclass
class Design:
    numbers: Sequence[Number]
    labels: Sequence[Label]
    wanted: Sequence[Wanted]  # the first is the constant
    intercept: bool
    penalty_factors: Mapping[str, float] = field(default_factory=dict)  # by column

    def __post_init__(self) -> None:
        sizes = [self.size(term.product) for term in self.wanted]
        if sum(sizes) > MAX_TERMS:
            largest = self.wanted[int(np.argmax(sizes))].product
            raise InputError(
                f"The model would have {sum(sizes):,} terms, and the limit is {MAX_TERMS:,}. "
                f"'{':'.join(self.columns(largest))}' makes {max(sizes):,} of them. "
                "Leave out columns, merge levels or lower the degree."
            )
        self.starts = self._starts([term.product for term in self.wanted])
        self._centred: dict[Product, bool] = {Product(): self.intercept}

    def shape(self, product: Product) -> tuple[int, ...]:
        return tuple(len(self.labels[label].levels) for label in product.labels)

    def size(self, product: Product) -> int:
        return math.prod(self.shape(product))

    def columns(self, product: Product) -> list[str]:
        """The table's columns that a product is made from."""
        numbers = [self.numbers[part.number].column for part in product.parts]
        return numbers + [self.labels[label].column for label in product.labels]

    def centred(self, product: Product) -> bool:
        """Centring its factors changes nothing only if every lower product is in the model too."""
        if product not in self._centred:
            whole = product in self.starts and all(map(self.centred, product.lowered()))
            self._centred[product] = whole
        return self._centred[product]

    def each_term(self) -> Iterator[tuple[Wanted, tuple[int, ...]]]:
        """Every term in order, with the level that it takes of each label."""
        for term in self.wanted:
            for levels in itertools.product(*map(range, self.shape(term.product))):
                yield term, levels

    @cached_property
    def names(self) -> list[str]:
        names: dict[str, None] = {}
        for term, levels in self.each_term():
            level_of = dict(zip(term.product.labels, levels, strict=True))
            name = ":".join(self._factor_name(factor, level_of) for factor in term.written)
            name = name or "Intercept"
            while name in names:  # a column that is itself called `Intercept` or `x^2`
                name = f"`{name}`"
            names[name] = None
        return list(names)

    @cached_property
    def term_columns(self) -> list[list[str]]:
        return [self.columns(term.product) for term, _ in self.each_term()]

    def _factor_name(self, factor: Part | int, level_of: Mapping[int, int]) -> str:
        if isinstance(factor, int):
            label = self.labels[factor]
            return f"{label.name}[{label.level_name(level_of[factor])}]"
        number = self.numbers[factor.number]
        if factor.kind == "missing":
            return f"{number.column}[missing]"
        if factor.kind == "spline":
            return f"ns({number.name}, {number.spline_df})[{factor.order + 1}]"
        return number.name + (f"^{factor.order}" if factor.order > 1 else "")

    @cached_property
    def shared(self) -> dict[Product, int]:
        """Where each product starts among the shared columns. Those with no label come first."""
        products = [Product()]
        for position, number in enumerate(self.numbers):
            products.append(Product((Part(position, "power", 1),)))
            products += [Product((Part(position, "missing"),))] * number.has_missing
        products += [Product((), (label,)) for label in range(len(self.labels))]
        for term in self.wanted:
            products += [entry[0] for entry in self._expand(term.product, to_user=False)]
        return self._starts(sorted(dict.fromkeys(products), key=lambda p: bool(p.labels)))

    def _starts(self, products: Sequence[Product]) -> dict[Product, int]:
        starts = itertools.accumulate(map(self.size, products), initial=0)
        return dict(zip(products, starts, strict=False))

    def _in_shared(self, part: Part, centred: bool) -> list[_Summand]:
        """(u + origin)ᵏ by the binomial theorem; a missing cell holds the mean's own value."""
        if part.kind != "power":
            return [(part, 1, ())]
        origin, k = int((Base.MINUS_MEAN if centred else Base.SHIFT).of(part.number)), part.order
        summands: list[_Summand] = [
            (part._replace(order=j) if j else None, math.comb(k, j), ((origin, k - j),))
            for j in range(k + 1)
        ]
        if self.numbers[part.number].has_missing:
            missing = Part(part.number, "missing")
            summands.append((missing, -1, ((origin, k),)))
            if not centred:
                summands.append((missing, 1, ((int(Base.MEAN.of(part.number)), k),)))
        return summands

    def _in_user_units(self, part: Part, centred: bool) -> list[_Summand]:
        """(x/scale − mean/scale)ᵏ in powers of x."""
        if part.kind != "power":
            return [(part, 1, ())]
        mean, inverse = int(Base.MEAN.of(part.number)), int(Base.INVERSE_SCALE.of(part.number))
        k = part.order
        return [
            (
                part._replace(order=j) if j else None,
                math.comb(k, j) * (-1) ** (k - j),
                ((mean, k - j), (inverse, j)),
            )
            for j in range(0 if centred else k, k + 1)
        ]

    def _expand(
        self, product: Product, *, to_user: bool
    ) -> Iterator[tuple[Product, int, list[tuple[int, int]]]]:
        summands = self._in_user_units if to_user else self._in_shared
        factors = [summands(part, self.centred(product)) for part in product.parts]
        for choice in itertools.product(*factors):
            parts = tuple(part for part, _, _ in choice if part)
            powers = [power for _, _, bases in choice for power in bases]
            yield Product(parts, product.labels), math.prod(c[1] for c in choice), powers

    def _template(self, rows: Mapping[Product, int], *, to_user: bool) -> Template:
        slots = max(1, *(len(product.parts) for product in self.starts)) * (1 + to_user)
        entries, powers = [], []
        for product, start in self.starts.items():
            for piece, multiplier, bases in self._expand(product, to_user=to_user):
                entries.append((rows[piece], start, multiplier, self.size(product)))
                powers.append(bases + [(-1, 0)] * (slots - len(bases)))
        row, column, multipliers, sizes = np.array(entries).T
        entry = np.repeat(np.arange(len(sizes)), sizes)
        level = np.arange(len(entry)) - (sizes.cumsum() - sizes)[entry]
        order = np.argsort(column[entry] + level, kind="stable")
        entry, level = entry[order], level[order]
        base, exponent = np.array(powers)[entry].transpose(2, 0, 1)
        return Template(
            row[entry] + level, column[entry] + level, multipliers[entry], base, exponent
        )

    def _term_runs(self) -> Iterator[LevelRun]:
        spans_constant = self.intercept
        for product, start in self.starts.items():
            if product.labels:
                contrasted = tuple(
                    label
                    for label in product.labels
                    if (rest := product.without(label)) in self.starts
                    and (spans_constant or rest != Product())
                )
                spans_constant |= not product.parts
                yield LevelRun(start, product.labels, self.shape(product), contrasted)

    @cached_property
    def layout(self) -> Layout:
        shared, products = self.shared, list(self.starts)
        sizes = [self.size(product) for product in products]

        def column_of(number: int, kind: Literal["power", "missing"]) -> int:
            return shared.get(Product((Part(number, kind, int(kind == "power")),)), -1)

        def measured(product: Product) -> list[Number]:
            return [self.numbers[part.number] for part in product.parts if part.kind != "missing"]

        def factor(product: Product) -> float:
            return max((self.penalty_factors.get(c, 1.0) for c in self.columns(product)), default=0)

        runs = [LevelRun(start, p.labels, self.shape(p)) for p, start in shared.items() if p.labels]
        positions = range(len(self.numbers))
        offsets = [sum(abs(n.shift) / n.scale for n in measured(p)) for p in products]
        precisions = [max((n.precision for n in measured(p)), default=EPSILON) for p in products]
        return Layout(
            intercept=self.intercept,
            width=sum(map(self.size, shared)),
            dense=len(shared) - len(runs),
            shift=np.array([number.shift for number in self.numbers]),
            scale=np.array([number.scale for number in self.numbers]),
            value_column=np.array([column_of(i, "power") for i in positions], dtype=int),
            missing_column=np.array([column_of(i, "missing") for i in positions], dtype=int),
            is_numeric=np.repeat([bool(measured(product)) for product in products], sizes),
            degree=np.repeat([term.degree for term in self.wanted], sizes),
            penalty_factor=np.repeat([float(factor(product)) for product in products], sizes),
            offset=np.repeat(offsets, sizes),
            precision=np.repeat(precisions, sizes),
            to_shared=self._template(shared, to_user=False),
            to_user=self._template(self.starts, to_user=True),
            label_columns=tuple(runs[: len(self.labels)]),
            shared_runs=tuple(runs),
            term_runs=tuple(self._term_runs()),
            powers=tuple(
                (start, column_of(part.number, "power"), part.order)
                for product, start in shared.items()
                if len(product.parts) == 1 and not product.labels
                if (part := product.parts[0]).kind == "power" and part.order > 1
            ),
        )
