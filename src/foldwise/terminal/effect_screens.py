"""The screens of `foldwise effect`, `means` and `test`."""

from collections.abc import Iterator

import polars as pl
from rich.console import RenderableType, group

from foldwise.formatting import between, number, percent
from foldwise.messages import say
from foldwise.model.interpreting.whole_terms import TermTest
from foldwise.terminal.output import grid, paragraph, text


def _cell(value: object) -> str:
    if value is None:
        return say("missing")
    return number(value, 6) if isinstance(value, float) else str(value).removesuffix(" 00:00:00")


@group()
def effect_screen(table: pl.DataFrame) -> Iterator[RenderableType]:
    names = table.columns[: table.columns.index("effect")]
    rows = [
        [*(_cell(row[name]) for name in names), number(row["effect"])]
        + [between(row["lower"], row["upper"])]
        + ([percent(row["share"])] if "share" in row else [])
        for row in table.to_dicts()
    ]
    header = [*names, say("effect"), say("95% interval"), say("share of rows")]
    yield grid(rows, header[: len(rows[0])], numeric=True)
    yield paragraph(
        say("The effect is on the scale of the link, and is 0 on average over the training rows."),
        "dim",
    )


@group()
def means_screen(table: pl.DataFrame) -> Iterator[RenderableType]:
    rows = [
        [*map(_cell, names), number(mean), number(error, 3), between(lower, upper)]
        for *names, mean, error, lower, upper in table.rows()
    ]
    header = [*table.columns[:-4], say("mean"), say("std. error"), say("95% interval")]
    yield grid(rows, header, numeric=True)
    yield paragraph(
        say("Each is the mean prediction if every row had that value, and kept its others."), "dim"
    )


def with_named_groups(effects: pl.DataFrame) -> pl.DataFrame:
    """The column of groups, which stands before `effect`, as words."""
    name = effects.columns[effects.columns.index("effect") - 1]
    words = [f"({name} = {_cell(value)})" for value in effects[name]]
    return effects.with_columns(pl.Series(name, words, pl.String))


def wald_screen(found: TermTest, df: float | None) -> RenderableType:
    kind = f"χ²({found.df})" if df is None else f"F({found.df}, {df:g})"
    return text(f"{kind} = {number(found.statistic)}, p = {found.p_value:.3g}")
