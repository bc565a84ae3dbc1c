"""A banded model's tables, as the screen and the report write them."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from foldwise.formatting import between, number, percent, ratio
from foldwise.messages import say, sentences
from foldwise.model.band_table import band_table
from foldwise.model.bands import base_value, lookups
from foldwise.model.schema import ModelData
from foldwise.views.target_words import TargetWords

TITLE = say("The lookup tables")
IN_FULL = say("`foldwise export --format table` writes them in full.")
_VAST = math.log(1e6)  # an interval that spans such a factor says nothing


def describe_rule(model: ModelData) -> str:
    words, base = TargetWords(model), base_value(model)
    if not words.ratio_column:
        rule = say(
            "A row starts from {base}, and adds one value from each table, in {unit}.",
            base=number(base),
            unit=words.unit,
        )
    elif model.target.cutpoints:
        rule = say("One factor from each table multiplies a row's odds of a higher class.")
    elif words.ratio_column == "odds_ratio":
        rule = say(
            "A row's odds of '{outcome}' start from {base}, and are multiplied by one factor from "
            "each table.",
            outcome=model.target.positive or model.target.column,
            base=number(math.exp(base)),
        )
    else:
        rule = say(
            "A row starts from {base}, and is multiplied by one factor from each table.",
            base=number(math.exp(base)),
        )
    totals = say("Shares and means are of the rows that the model was fitted on.")
    if model.exposure:
        totals = say(
            "Shares are of '{exposure}', and means are for one unit of it.", exposure=model.exposure
        )
    elif model.target.cutpoints:
        totals = say("Means are of the classes' places, counted from 0.")
    return sentences(rule, totals)


def written_tables(model: ModelData) -> Iterator[tuple[str, list[str], list[list[str]]]]:
    """Each effect's name, header and rows."""
    table, multiplies = band_table(model), bool(model.family.ratio_column)
    header: list[str] = [
        say("band"),
        say("factor") if multiplies else say("value"),
        say("95% interval"),
    ]
    header += [say("share"), say("observed"), say("predicted")]
    is_share = TargetWords(model).is_share and not model.target.cutpoints
    show = percent if is_share or model.target.positive is not None else partial(number, digits=3)

    def written(row: dict[str, Any]) -> list[str]:
        figures = [number(row["value"]), between(row["lower"], row["upper"])]
        if multiplies:
            figures = [ratio(row["factor"]), between(row["factor_lower"], row["factor_upper"])]
            if row["factor_upper"] and row["upper"] - row["lower"] > _VAST:
                figures[1] = say("not pinned down")
        means = (show(row[name]) for name in ("observed", "predicted"))
        return [row["band"], *figures, percent(row["share"]), *means]

    width = -2 if model.target.quantile else None
    for lookup in lookups(model):
        rows = table.filter(effect=lookup.name).iter_rows(named=True)
        yield lookup.name, header[:width], [written(row)[:width] for row in rows]
