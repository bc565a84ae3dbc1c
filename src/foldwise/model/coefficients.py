"""The coefficient table: each term's estimate, its interval (± t × error) and its test."""

import numpy as np
import polars as pl

from foldwise.columns.inputs import LabelInput
from foldwise.errors import InputError
from foldwise.model.schema import ModelData
from foldwise.numerics.arrays import Array
from foldwise.numerics.distributions import critical_value, two_sided_p


def by_margin(model: ModelData, field: str) -> Array:
    """One field of the terms, in the order of the coefficient table; NaN where it is not known."""
    return np.array([getattr(term, field) for term in model.terms], dtype=float).T.ravel()


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError.saying(
            "The level must be between 0 and 1, as in 0.95; got {level:g}.", level=level
        )


@np.errstate(over="ignore")  # what overflows is not known
def coefficient_table(model: ModelData, level: float = 0.95) -> pl.DataFrame:
    """One row for each term (and class, if there are several). Null marks what is not known.

    The columns are [class], term, coefficient, std_error, lower, upper, statistic, p_value,
    [odds_ratio or rate_ratio, with its _lower and _upper], standardised and vif.
    """
    check_level(level)
    value, error = by_margin(model, "coefficient"), by_margin(model, "std_error")
    df = model.inference.degrees_of_freedom
    reach = critical_value(level, df) * error
    reach[np.isinf(reach)] = np.nan
    tested = (error > 0) & (model.inference.method != "posterior")
    statistic = value / np.where(tested, error, np.nan)
    columns: dict[str, object] = {}
    if model.margins > 1:
        columns["class"] = [label for label in model.target.classes[1:] for _ in model.terms]
    columns["term"] = [term.name for term in model.terms] * model.margins
    centre = by_margin(model.without_shrinkage(), "coefficient")
    bounds = {"lower": centre - reach, "upper": centre + reach}
    columns |= {"coefficient": value, "std_error": error, **bounds}
    columns |= {"statistic": statistic, "p_value": two_sided_p(statistic, df)}
    if ratio_column := model.family.ratio_column:
        for end, logarithm in {"": value, **bounds}.items():
            name, ratio = f"{ratio_column}_{end}".rstrip("_"), np.exp(logarithm)
            columns[name] = np.where(ratio < np.inf, ratio, np.nan)
    columns["standardised"] = np.where(np.isnan(value), np.nan, by_margin(model, "standardised"))
    columns["vif"] = np.array([term.vif for term in model.terms] * model.margins, dtype=float)
    return pl.DataFrame(columns).fill_nan(None)


def baseline_terms(model: ModelData) -> list[str]:
    """For each label column that has one, the level that the others are measured against."""
    own = {(t.factors[0].input, t.factors[0].index): t for t in model.terms if len(t.factors) == 1}
    return [
        f"{entry.name}[{entry.level_name(0)}]"
        for position, entry in enumerate(model.inputs)
        if isinstance(entry, LabelInput) and (position, 1) in own
        if (position, 0) not in own or not any(own[position, 0].coefficient)
    ]
