"""From a formula and the profile of its columns to a design."""

import dataclasses
import itertools
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from foldwise.columns.atoms import Atom, Formula
from foldwise.columns.inputs import Factor, LabelInput, TextInput
from foldwise.columns.profile import Profile
from foldwise.columns.tails import may_have_gaps, rounded_range
from foldwise.design.bases import find_basis
from foldwise.design.bases.basis import Number
from foldwise.design.design import Design, Product, Wanted
from foldwise.design.directions import check_directions
from foldwise.errors import InputError
from foldwise.limits import MAX_LEVELS, MAX_TERMS
from foldwise.notes import listed
from foldwise.numerics.origin import choose_origin
from foldwise.reading.levels import LevelLookup
from foldwise.reading.names import label_key
from foldwise.reading.table import Kind


def build_design(
    formula: Formula,
    kinds: Mapping[str, Kind],
    profile: Profile,
    degree: int,
    penalty_factors: Mapping[str, float],
    directions: Mapping[str, int] | None = None,
) -> Design:
    """The formula's terms, the powers of each lone number up to `degree`, and missing columns."""
    texts = list(dict.fromkeys(atom.column for atom in formula.atoms if atom.as_words))
    others = tuple(term for term in formula.terms if not any(atom.as_words for atom in term))
    formula = dataclasses.replace(formula, terms=others)
    atoms = list(dict.fromkeys(atom for term in formula.terms for atom in term))
    labels = {a.column: _label(a, kinds, profile) for a in atoms if a.column in profile.labels}
    numeric = [atom for atom in atoms if atom.column not in labels]
    for atom in numeric:
        if atom.as_label:
            raise InputError.saying(
                "'{column}' must be a number, so it cannot also be a label. Copy the column "
                "under another name, and give that to C().",
                column=atom.column,
            )
    if len(numeric) * degree > MAX_TERMS:
        raise InputError.saying(
            "{count:,} columns at degree {degree} make more than {limit:,} terms, the limit. "
            "Lower the degree or leave out columns.",
            count=len(numeric),
            degree=degree,
            limit=MAX_TERMS,
        )
    raised = {atom.plain for atom in numeric if atom.power > 1 or degree > 1}
    keys = list(dict.fromkeys(replace(atom, power=1) for atom in numeric))
    numbers = _numbers(keys, raised, kinds, profile)
    periods, parts = _periods(formula), {own.name: own.part for own in formula.derived}
    for position, own in enumerate(numbers):
        if period := periods.get(own.atom):
            cycle = {"period": period, "range": (0.0, period), "two_values": None}
            numbers[position] = replace(own, **cycle, part=parts.get(own.column, ""))
    number_at = {key: position for position, key in enumerate(keys)}
    label_at = {name: position for position, name in enumerate(labels)}

    def factors(atom: Atom) -> Sequence[Factor | int]:
        if atom.column in labels:
            return [label_at[atom.column]]
        position = number_at[replace(atom, power=1)]
        first = find_basis(atom.basis).baseline or 0
        columns = [Factor(position, atom.basis, j) for j in range(first, atom.df)]
        return columns or [Factor(position, "power", atom.power)]

    wanted = {Product(): Wanted(Product(), ())}

    def want(written: tuple[Factor | int, ...], degree: int = 1) -> None:
        parts = sorted(factor for factor in written if isinstance(factor, Factor))
        levels = sorted(factor for factor in written if isinstance(factor, int))
        product = Product(tuple(parts), tuple(levels))
        if product not in wanted or degree < wanted[product].degree:
            wanted[product] = Wanted(product, written, degree)

    flagged = set()
    for term in formula.terms:
        for written in itertools.product(*map(factors, term)):
            if term[1:] or term[0] != term[0].plain or term[0] not in periods:
                want(written)
        for atom in (atom for atom in term if atom.column not in labels):
            position = number_at[replace(atom, power=1)]
            is_lone = len(term) == 1 and atom.power == 1 and not atom.df
            if is_lone and len(profile.numbers[atom.plain].values) > 2:
                for power in range(2, degree + 1):
                    want((Factor(position, "power", power),), power)
            if numbers[position].has_missing and atom.column not in flagged:
                flagged.add(atom.column)
                want((Factor(position, "missing"),))
    terms = _spanned_baselines(wanted, intercept=formula.intercept)
    suspects = _suspects([*(number.atom for number in numbers), formula.target], profile)
    suspects = [atom for atom in suspects if atom not in periods]
    shapes, columns = _shapes(formula, keys, list(labels)), {atom.column for atom in atoms}
    stated = {shape[0].column for shape in formula.shapes}
    first = len(numbers) + len(labels)
    shapes += tuple((at,) for at, name in enumerate(texts, first) if name in stated)
    design = Design(
        numbers,
        list(labels.values()),
        terms,
        formula.intercept,
        penalty_factors,
        suspects,
        shapes,
        {name: way for name, way in (directions or {}).items() if name in columns},
        absorbed=[_label(Atom(name), kinds, profile) for name in formula.absorbed],
        random=[_label(Atom(name), kinds, profile) for name in formula.random],
        texts=[TextInput(name, name) for name in texts],
        with_baseline=frozenset(atom.column for atom in atoms if atom.baseline is not None),
    )
    check_directions(design)
    return design


def _periods(formula: Formula) -> dict[Atom, float]:
    periods = {Atom(own.name): own.period for own in formula.derived if own.period}
    for atom in (atom for shape in formula.shapes for atom in shape):
        if atom.period and periods.setdefault(atom.plain, atom.period) != atom.period:
            raise InputError.saying(
                "'{name}' is given two periods. Keep one, or copy the column under another name.",
                name=atom.name,
            )
    return periods


def _spanned_baselines(wanted: Mapping[Product, Wanted], *, intercept: bool) -> list[Wanted]:
    """Keep a baseline column only where the other terms can make it, so that it adds nothing."""
    has_constant = intercept or any(product.labels and not product.parts for product in wanted)

    def is_spanned(product: Product) -> bool:
        if product == Product():
            return has_constant
        lower = map(product.without_part, product.baselines)
        return product in wanted and all(map(is_spanned, lower))

    return [term for key, term in wanted.items() if not key.baselines or is_spanned(key)]


def _shapes(
    formula: Formula, numbers: Sequence[Atom], labels: Sequence[str]
) -> tuple[tuple[int, ...], ...]:
    """A curve for each number inside an s(), then the pairs. A left-out column has none."""
    position = {atom: at for at, atom in enumerate([*numbers, *map(Atom, labels)])}
    curves, pairs = set(), set()
    for shape in formula.shapes:
        if len(shape) == 1 and (name := shape[0].column) in labels:
            raise InputError.saying(
                "s({name}) asks for a curve, but '{name}' holds labels. Write it without s(), "
                "or write s(x, {name}) for a curve of x that changes with it.",
                name=name,
            )
        inputs = sorted(position[atom.plain] for atom in shape if atom.plain in position)
        curves |= {(at,) for at in inputs if at < len(numbers)}
        if len(inputs) == 2:
            pairs.add(tuple(inputs))
    return (*sorted(curves), *sorted(pairs))


def _suspects(atoms: Sequence[Atom], profile: Profile) -> list[Atom]:
    sample = profile.sample
    is_suspect = may_have_gaps(list(profile.numbers.values()), sample.numbers)
    suspects = set(itertools.compress(profile.numbers, is_suspect.tolist()))
    return [atom for atom in dict.fromkeys(atoms) if atom in suspects]


def _numbers(
    atoms: list[Atom], raised: Collection[Atom], kinds: Mapping[str, Kind], profile: Profile
) -> list[Number]:
    found = [profile.numbers[atom.plain] for atom in atoms]
    shifts, scales = choose_origin(
        np.array([number.centre for number in found]),
        np.array([number.spread or (number.high - number.low) / 2 for number in found]),
        np.array([atom.plain in raised for atom in atoms], dtype=bool),
    )
    return [
        Number(
            atom.name,
            atom.column,
            mean=shift,
            transforms=atom.transforms,
            is_date=kinds[atom.column] == "date",
            range=rounded_range(number.low, number.high),
            two_values=(number.low, number.high) if len(number.values) == 2 else None,
            shift=shift,
            ends=(number.low, number.high),
            scale=scale,
            has_missing=number.present < profile.used,
            precision=number.precision,
            basis=atom.basis,
            df=atom.df,
            inner_knots=atom.knots,
        )
        for atom, number, shift, scale in zip(
            atoms, found, shifts.tolist(), scales.tolist(), strict=True
        )
    ]


def _label(atom: Atom, kinds: Mapping[str, Kind], profile: Profile) -> LabelInput:
    name, found = atom.column, profile.labels[atom.column]
    if atom.transforms or atom.power > 1 or atom.df:
        raise InputError.saying(
            "Column '{name}' holds labels, so it cannot be transformed as a number.", name=name
        )
    if found.counts is None:
        raise InputError.saying(
            "Column '{name}' has more than {limit:,} different labels, the limit. Merge its "
            "rare labels or leave it out with --drop.",
            name=name,
            limit=MAX_LEVELS,
        )
    levels, merged = found.levels()
    keys = set(map(label_key, levels)) if merged else set()
    variants = tuple(spelling for spelling in merged if label_key(spelling) not in keys)
    if atom.baseline is not None:
        position = LevelLookup(levels).position(atom.baseline)
        if position == len(levels):
            raise InputError.saying(
                "The baseline '{baseline}' is not a level of '{name}': {levels}.",
                baseline=atom.baseline,
                name=name,
                levels=listed(levels),
            )
        levels.insert(0, levels.pop(position))
    missing = [None] * (found.present < profile.used)
    return LabelInput(
        name, name, (*levels, *missing), (), kinds[name] == "boolean", width_variants=variants
    )
