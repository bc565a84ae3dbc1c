"""The terms of a model, and the shared columns behind them (see `layout.py`)."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from foldwise.columns.atoms import Atom
from foldwise.columns.inputs import Factor, Input, LabelInput, TextInput
from foldwise.design.bases import find_basis
from foldwise.design.bases.basis import Number
from foldwise.design.layout import Layout, LevelRun, Statistic, Template
from foldwise.errors import InputError
from foldwise.limits import MAX_TERMS
from foldwise.numerics.arrays import EPSILON, Array


class Product(Struct, frozen=True, gc=False):
    """Numeric factors times one level of each label: a column for each combination of levels.

    `area:type` is the first power of area times the label type. The empty product is the constant.
    """

    parts: tuple[Factor, ...] = ()
    labels: tuple[int, ...] = ()  # positions in `Design.labels`

    @property
    def is_straight(self) -> bool:
        """Whether it is just a number, as nearly all the terms of a wide table are."""
        if self.labels or len(self.parts) != 1:
            return False
        return self.parts[0].index == 1 and self.parts[0].kind == "power"

    def lowered(self) -> Iterator["Product"]:
        """Each product that has one factor a step lower, or one label less."""
        for i, part in enumerate(self.parts):
            left = find_basis(part.kind).lowered(part)
            yield replace(self, parts=(*self.parts[:i], *left, *self.parts[i + 1 :]))
        for label in self.labels:
            yield self.without(label)

    @property
    def baselines(self) -> tuple[Factor, ...]:
        """Those of its parts that are the baseline column of their basis."""
        return tuple(part for part in self.parts if part.index == find_basis(part.kind).baseline)

    def without_part(self, part: Factor) -> "Product":
        return replace(self, parts=tuple(other for other in self.parts if other != part))

    def without(self, label: int) -> "Product":
        return replace(self, labels=tuple(other for other in self.labels if other != label))


class Wanted(Struct, frozen=True, gc=False):
    """A product that the model contains."""

    product: Product
    written: tuple[Factor | int, ...]  # its parts and labels in the order that names it
    degree: int = 1


@dataclass
class Design:
    """Which terms a model has, before any is fitted. A term is one column of a wanted product.

    It names the terms, lists the shared columns that blocks must hold for them, and gives the
    engine a `layout`. A fit's means and shares turn it into the inputs and factors that are saved.
    """

    numbers: Sequence[Number]
    labels: Sequence[LabelInput]  # with no shares yet
    wanted: Sequence[Wanted]  # the first is the constant
    intercept: bool
    penalty_factors: Mapping[str, float] = field(default_factory=dict)  # by column
    suspects: Sequence[Atom] = ()  # numbers, the target included, that may hold a wild value
    # The curves and pairs that a formula asks for, as positions in `saved_inputs`.
    shapes: tuple[tuple[int, ...], ...] = ()
    absorbed: Sequence[LabelInput] = field(default=(), kw_only=True)  # they have fixed effects
    random: Sequence[LabelInput] = field(default=(), kw_only=True)  # or else random intercepts
    fits_absorbed: bool = field(default=False, kw_only=True)  # with the terms, as under a link
    texts: Sequence[TextInput] = field(default=(), kw_only=True)  # they have no straight terms
    with_baseline: frozenset[str] = field(default=frozenset(), kw_only=True)  # one that was named
    # By column: +1 if the prediction may only rise with it, and −1 if it may only fall.
    directions: Mapping[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        sizes = [self.size(term.product) for term in self.wanted]
        if sum(sizes) > MAX_TERMS:
            largest = self.wanted[int(np.argmax(sizes))].product
            raise InputError.saying(
                "The model would have {count:,} terms, and the limit is {limit:,}. '{columns}' "
                "makes {most:,} of them. Leave out columns, merge levels or lower the degree.",
                count=sum(sizes),
                limit=MAX_TERMS,
                columns=":".join(self.columns(largest)),
                most=max(sizes),
            )
        self.starts = self._starts([term.product for term in self.wanted])
        self._centred: dict[Product, bool] = {Product(): self.intercept}

    @property
    def learns(self) -> bool:
        """Knots are no linear map of shared columns, so with them each fit has its own design."""
        return any(number.df for number in self.numbers)

    @property
    def groupings(self) -> tuple[LabelInput, ...]:
        """The labels whose levels have effects, but no terms. Blocks hold them as `absorbed`."""
        return (*self.absorbed, *self.random)

    @property
    def states_additive(self) -> bool:
        """Whether a formula has terms that only the additive fit can solve."""
        return bool(self.shapes or self.random or self.fits_absorbed)

    def shape(self, product: Product) -> tuple[int, ...]:
        return tuple(len(self.labels[label].levels) for label in product.labels)

    def size(self, product: Product) -> int:
        return math.prod(self.shape(product)) if product.labels else 1

    def columns(self, product: Product) -> list[str]:
        """The table's columns that a product is made from."""
        numbers = [self.numbers[part.input].column for part in product.parts]
        return numbers + [self.labels[label].column for label in product.labels]

    def centred(self, product: Product) -> bool:
        """Centring its factors changes nothing only if every lower product is in the model too."""
        if product.is_straight:
            return self.intercept and product in self.starts
        if product not in self._centred:
            whole = product in self.starts and all(map(self.centred, product.lowered()))
            self._centred[product] = whole
        return self._centred[product]

    def each_term(self) -> Iterator[tuple[Wanted, tuple[int, ...]]]:
        """Every term in order, with the level that it takes of each label."""
        for term in self.wanted:
            shape = self.shape(term.product) if term.product.labels else ()
            for levels in itertools.product(*map(range, shape)):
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

    @property
    def marks_missing(self) -> Array:
        """For each term, whether it is 0 in every row that has no missing cell."""
        return np.array(
            [
                any(part.kind == "missing" for part in term.product.parts)
                or any(
                    self.labels[label].levels[level] is None
                    for label, level in zip(term.product.labels, levels, strict=True)
                )
                for term, levels in self.each_term()
            ]
        )

    def _factor_name(self, factor: Factor | int, level_of: Mapping[int, int]) -> str:
        if isinstance(factor, int):
            label = self.labels[factor]
            return f"{label.name}[{label.level_name(level_of[factor])}]"
        return find_basis(factor.kind).name(self.numbers[factor.input], factor.index)

    def saved_inputs(self, means: Array, shares: Sequence[Array]) -> tuple[Input, ...]:
        """The numbers, labels and texts, with one fit's means and shares of levels."""
        numbers = list(map(Number.saved, self.numbers, means.tolist()))
        pairs = zip(self.labels, shares, strict=True)
        labels = (replace(label, shares=tuple(own.tolist())) for label, own in pairs)
        return (*numbers, *labels, *self.texts)

    def saved_factors(self, means: Array) -> Iterator[tuple[Factor, ...]]:
        """Those of each term. They point into `saved_inputs`."""
        for term, levels in self.each_term():
            factors = []
            for part in term.product.parts:
                centred = find_basis(part.kind).takes_centre and self.centred(term.product)
                factors.append(replace(part, centre=float(means[part.input]) if centred else 0.0))
            for label, level in zip(term.product.labels, levels, strict=True):
                factors.append(Factor(len(self.numbers) + label, "level", level))
            yield tuple(factors)

    @cached_property
    def shared(self) -> dict[Product, int]:
        """Where each product starts among the shared columns. Those with no label come first."""
        products = [Product()]
        for position, number in enumerate(self.numbers):
            products.append(Product((Factor(position, "power", 1),)))
            if number.has_missing:
                products.append(Product((Factor(position, "missing"),)))
        products += [Product((), (label,)) for label in range(len(self.labels))]
        for term in self.wanted:
            if not term.product.is_straight:
                products += [entry[0] for entry in self._expand(term.product, to_user=False)]
        return self._starts(sorted(dict.fromkeys(products), key=lambda p: bool(p.labels)))

    def _starts(self, products: Sequence[Product]) -> dict[Product, int]:
        starts = itertools.accumulate(map(self.size, products), initial=0)
        return dict(zip(products, starts, strict=False))

    def _expand(
        self, product: Product, *, to_user: bool
    ) -> Iterator[tuple[Product, int, list[tuple[int, int]]]]:
        """Multiply out the factors' sums: each piece, its multiplier and its statistics' powers."""
        factors = []
        for factor in product.parts:
            basis = find_basis(factor.kind)
            summands = basis.in_user_units if to_user else basis.in_shared
            factors.append(summands(self.numbers[factor.input], factor, self.centred(product)))
        for choice in itertools.product(*factors):
            parts = tuple(part for part, _, _ in choice if part)
            powers = [power for _, _, statistics in choice for power in statistics]
            yield Product(parts, product.labels), math.prod(c[1] for c in choice), powers

    def _lone_starts(self, starts: Mapping[Product, int], like: Factor) -> Array:
        """For each number, where its factor of this kind and index stands alone; −1 if nowhere."""
        found = np.full(len(self.numbers), -1)
        for product, start in starts.items():
            is_lone = len(parts := product.parts) == 1 and not product.labels
            if is_lone and parts[0].kind == like.kind and parts[0].index == like.index:
                found[parts[0].input] = start
        return found

    def _template(self, rows: Mapping[Product, int], *, to_user: bool) -> Template:
        slots = max(1, *(len(product.parts) for product in self.starts)) * (1 + to_user)

        def padded(statistics: list[tuple[int, int]]) -> list[tuple[int, int]]:
            return statistics + [(-1, 0)] * (slots - len(statistics))

        listed, listed_powers = [], []
        alike: dict[bool, list[tuple[int, int]]] = defaultdict(list)
        for product, start in self.starts.items():
            if product.is_straight:
                position = product.parts[0].input
                alike[self.numbers[position].has_missing].append((position, start))
                continue
            for piece, multiplier, statistics in self._expand(product, to_user=to_user):
                listed.append((rows[piece], start, multiplier, self.size(product)))
                listed_powers.append(padded(statistics))
        entries, powers = [np.array(listed)], [np.array(listed_powers)]
        # Straight terms multiply out alike, so the first shows how it goes for them all.
        for members in alike.values():
            positions, starts = np.array(members).T
            first = Product((Factor(members[0][0], "power", 1),))
            for piece, multiplier, statistics in self._expand(first, to_user=to_user):
                own = self._lone_starts(rows, *piece.parts)[positions] if piece.parts else 0
                entries.append(np.column_stack(np.broadcast_arrays(own, starts, multiplier, 1)))
                powers.append(np.tile(padded(statistics), (len(members), 1, 1)))
                moved = (positions - positions[0]) * len(Statistic)
                powers[-1][:, : len(statistics), 0] += moved[:, None]
        row, column, multipliers, sizes = np.concatenate(entries).T
        entry = np.repeat(np.arange(len(sizes)), sizes)
        level = np.arange(len(entry)) - (sizes.cumsum() - sizes)[entry]
        order = np.argsort(column[entry] + level, kind="stable")
        entry, level = entry[order], level[order]
        base, exponent = np.concatenate(powers)[entry].transpose(2, 0, 1)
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
                referenced = tuple(
                    label
                    for label in product.labels
                    if label not in contrasted and self._has_reference(product, label)
                )
                yield LevelRun(start, product.labels, self.shape(product), contrasted, referenced)

    def _has_reference(self, product: Product, label: int) -> bool:
        """Whether the user named its baseline, or the rest of the product is a fixed effect."""
        rest = product.without(label)
        return self.labels[label].column in self.with_baseline or any(
            not rest.parts and self.columns(rest) == [own.column] for own in self.absorbed
        )

    @cached_property
    def layout(self) -> Layout:
        shared, products = self.shared, list(self.starts)
        sizes = [self.size(product) for product in products]

        value_column = self._lone_starts(shared, Factor(0, "power", 1))

        def measured(product: Product) -> list[Number]:
            return [self.numbers[p.input] for p in product.parts if find_basis(p.kind).is_numeric]

        def factor(product: Product) -> float:
            if not self.penalty_factors:
                return bool(product.parts or product.labels)
            return max((self.penalty_factors.get(c, 1.0) for c in self.columns(product)), default=0)

        runs = [LevelRun(start, p.labels, self.shape(p)) for p, start in shared.items() if p.labels]
        offsets, precisions, is_numeric = [], [], []
        for numbers in map(measured, products):
            offset, precision = 0.0, EPSILON
            for number in numbers:
                offset += abs(number.shift) / number.scale
                precision = max(precision, number.precision)
            offsets.append(offset)
            precisions.append(precision)
            is_numeric.append(bool(numbers))
        has_baseline = [not p.is_straight and bool(p.baselines) for p in products]
        directions = [self.directions.get(number.column, 0) for number in self.numbers]
        signs = [directions[p.parts[0].input] if p.is_straight else 0 for p in products]
        return Layout(
            intercept=self.intercept,
            width=sum(map(self.size, shared)),
            dense=len(shared) - len(runs),
            shift=np.array([number.shift for number in self.numbers]),
            scale=np.array([number.scale for number in self.numbers]),
            value_column=value_column,
            missing_column=self._lone_starts(shared, Factor(0, "missing")),
            directions=np.array(directions, int),
            is_numeric=np.repeat(is_numeric, sizes),
            degree=np.repeat([term.degree for term in self.wanted], sizes),
            penalty_factor=np.repeat([float(factor(product)) for product in products], sizes),
            signs=np.repeat(signs, sizes),
            needs_penalty=np.repeat(has_baseline, sizes),
            offset=np.repeat(offsets, sizes),
            precision=np.repeat(precisions, sizes),
            to_shared=self._template(shared, to_user=False),
            to_user=self._template(self.starts, to_user=True),
            label_columns=tuple(runs[: len(self.labels)]),
            shared_runs=tuple(runs),
            term_runs=tuple(self._term_runs()),
            powers=tuple(
                (start, int(value_column[part.input]), part.index)
                for product, start in shared.items()
                if len(product.parts) == 1 and not product.labels
                if (part := product.parts[0]).kind == "power" and part.index > 1
            ),
        )
