"""One effect of a saved model along its columns: its contribution, less the mean of that."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from foldwise.columns.inputs import NumberInput
from foldwise.errors import InputError
from foldwise.model.applying.texts import Text
from foldwise.model.coefficients import check_level
from foldwise.model.evaluator import (
    Evaluator,
    Rows,
    average_inputs,
    effect_name,
    input_kinds,
    term_groups,
)
from foldwise.model.interpreting.grids import (
    as_input,
    as_shown,
    given_cells,
    inputs_of,
    own_grid,
    plainest,
)
from foldwise.model.prediction import input_name
from foldwise.model.schema import ModelData, Shape
from foldwise.notes import listed
from foldwise.numerics.arrays import Array
from foldwise.numerics.distributions import critical_value
from foldwise.reading.names import label_key

_POINTS, _PAIR_POINTS, _MOST_CELLS = 101, 21, 200_000
OUTPUTS = ("class", "effect", "lower", "upper", "share")


def refuse_left_out(model: ModelData, names: Iterable[str]) -> None:
    keys = set(map(label_key, names))
    for own in model.left_out:
        if keys & set(map(label_key, [own.column, *own.terms])):
            raise InputError.saying(
                "The search left '{column}' out of this model. To measure its effect, fit again "
                "with --focus '{column}'.",
                column=own.column,
            )


def find_effect(model: ModelData, name: str) -> tuple[str, set[tuple[int, ...]]]:
    """Its own name, and the inputs of each of its parts. A pair may be named in either order."""
    parts = [group.inputs for group in term_groups(model) if group.inputs]
    parts += [tuple(sorted(axis.input for axis in shape.axes)) for shape in model.shapes]
    effects: dict[str, set[tuple[int, ...]]] = {}
    parts += [(at,) for at in Evaluator(model).texts]
    for inputs in [*parts, *((own.input,) for own in model.fixed_effects)]:
        effects.setdefault(effect_name(model, inputs), set()).add(inputs)

    def key(text: str) -> list[str]:
        return sorted(map(label_key, text.split(":")))

    name = str(name)
    alike = [own for own in effects if own == name] or [e for e in effects if key(e) == key(name)]
    if len(alike) == 1:
        return alike[0], effects[alike[0]]
    refuse_left_out(model, [name, *name.split(":")])
    if not effects:
        raise InputError.saying("This model has no effects: it predicts alike for every row.")
    raise InputError.saying(
        "The model has no effect '{name}'. It has {effects}.",
        name=name,
        effects=listed(effects, 12),
    )


def effect_columns(model: ModelData, parts: set[tuple[int, ...]]) -> list[str]:
    return list(dict.fromkeys(model.inputs[at].column for at in min(parts)))


def effect_table(model: ModelData, name: str, at: Any = None, level: float = 0.95) -> pl.DataFrame:
    """[class], the effect's columns, effect, lower, upper and, on one column's own grid, share."""
    check_level(level)
    name, parts = find_effect(model, name)
    if text := Evaluator(model).texts.get(min(parts)[0]):
        return _word_table(model, text, at)
    columns = effect_columns(model, parts)
    grid, shares = _crossed(model, columns)
    cells = grid if at is None else _given(model, columns, at)
    rows, everywhere = _rows(model, cells), _rows(model, grid)
    weights, free = _centring(model, columns, everywhere, shares), model.without_shrinkage()

    def value(own: ModelData, rows: Rows) -> Array:
        return Evaluator(own).contributions(rows).get(name, 0) + np.zeros((rows.count, own.margins))

    # Shapes are centred by the fit. The file has the mean of other bends, from a sample of rows.
    mean = weights @ value(replace(model, shapes=()), everywhere)
    shift = weights @ value(replace(free, shapes=()), everywhere) - mean
    if model.reference and not _shapes(model, parts):
        mean = np.array(model.reference.averages.get(name, mean))
    effect = value(model, rows) - mean
    lower = upper = effect * np.nan
    if _has_band(free, parts):
        centre = value(free, rows) - mean - shift
        whole, terms = Evaluator(free), Evaluator(replace(free, shapes=()))
        noise = [
            whole.noise(rows, part) - np.tensordot(weights, terms.noise(everywhere, part), 1)
            for part in parts
        ]
        error = np.linalg.norm(np.sum(noise, axis=0), axis=2)
        reach = critical_value(level, model.inference.degrees_of_freedom) * error
        lower, upper = np.minimum(centre - reach, effect), np.maximum(centre + reach, effect)
    kinds = input_kinds(model)
    shown = {
        input_name(c, OUTPUTS): as_shown(cells[c], is_date=kinds[c] == "date") for c in columns
    }
    last = {"share": shares} if at is None and not columns[1:] else {}
    tables = [
        pl.DataFrame(shown | {"effect": e, "lower": low, "upper": high} | last).fill_nan(None)
        for e, low, high in zip(effect.T, lower.T, upper.T, strict=True)
    ]
    return _by_class(model, tables)


def _word_table(model: ModelData, text: Text, at: Any) -> pl.DataFrame:
    """What each word adds to a text of usual length, from the highest to the lowest."""
    if at is not None:
        raise InputError.saying(
            "'{column}' is a text, so it takes no --at. Use predict --contributions.",
            column=text.entry.column,
        )
    words, unknown = (
        {input_name(text.entry.column, OUTPUTS): text.entry.words},
        text.shares * np.nan,
    )
    rest = {"lower": unknown, "upper": unknown, "share": text.shares}
    each = (pl.DataFrame(words | {"effect": own} | rest) for own in text.word_effects.T)
    return _by_class(model, [own.fill_nan(None).sort("effect", descending=True) for own in each])


def _by_class(model: ModelData, tables: list[pl.DataFrame]) -> pl.DataFrame:
    if model.margins == 1:
        return tables[0]
    each = zip(model.target.classes[1:], tables, strict=True)
    return pl.concat(t.select(pl.lit(label).alias("class"), pl.all()) for label, t in each)


def _crossed(model: ModelData, columns: Sequence[str]) -> tuple[pl.DataFrame, Array]:
    """Every combination of the columns' grids, with its share if they were independent."""
    grids = [own_grid(model, c, _PAIR_POINTS if columns[1:] else _POINTS) for c in columns]
    if math.prod(sizes := [len(cells) for cells, _ in grids]) > _MOST_CELLS and columns[1:]:
        raise InputError.saying(
            "{columns} have too many combinations to list. Use predict --contributions.",
            columns=listed(columns),
        )
    each = list(zip(grids, np.indices(sizes).reshape(len(sizes), -1), strict=True))
    frame = pl.DataFrame([cells.gather(places) for (cells, _), places in each])
    return frame, np.prod([shares[places] for (_, shares), places in each], axis=0)


def _given(model: ModelData, columns: Sequence[str], at: Any) -> pl.DataFrame:
    if isinstance(at, Mapping) or hasattr(at, "columns"):
        values = [at[column] for column in columns if column in at]
    elif not columns[1:]:
        values = [at]
    else:
        table = np.array(at, object)
        values = [own.tolist() for own in table.T] if table.ndim == 2 else []
    if len(values) == len(columns):
        cells = [given_cells(model, *own) for own in zip(columns, values, strict=True)]
        if len(set(map(len, cells))) == 1 and len(cells[0]):
            return pl.DataFrame(cells)
    raise InputError.saying(
        "Give --at one or more points, each with a value for {columns}.", columns=listed(columns)
    )


def _rows(model: ModelData, cells: pl.DataFrame) -> Rows:
    values = [np.repeat(usual, cells.height, 0) for usual in average_inputs(model)]
    for column in cells:
        for position, entry in inputs_of(model, column.name).items():
            values[position] = as_input(entry, column)
    return Rows(cells.height, values)


def _centring(model: ModelData, columns: list[str], grid: Rows, shares: Array) -> Array:
    """Weights on the grid that stand for the training rows: exactly, for a line or a label."""
    if columns[1:] or not isinstance(entry := plainest(model, columns[0]), NumberInput):
        return shares
    x = np.nan_to_num(grid.values[model.inputs.index(entry)] - entry.mean)
    apart = x - shares @ x
    return np.asarray(shares * (1 - apart * (shares @ x) / (shares @ apart**2 or 1)))


def _shapes(model: ModelData, parts: set[tuple[int, ...]]) -> list[Shape]:
    return [s for s in model.shapes if tuple(sorted(a.input for a in s.axes)) in parts]


def _has_band(model: ModelData, parts: set[tuple[int, ...]]) -> bool:
    """Not where the coefficient table lacks an error, nor for an absorbed label."""
    terms = [model.terms[j] for g in term_groups(model) if g.inputs in parts for j in g.terms]
    kept = [term for term in terms if None not in term.coefficient and not term.at_bound]
    shapes = _shapes(model, parts)
    is_known = all(None not in t.std_error for t in kept) and all(s.basis for s in shapes)
    return bool(model.inference.covariance_root and (kept or shapes) and is_known)
