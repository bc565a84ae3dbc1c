"""Every option of a fit and of reading, declared once. docs/reference.md explains each.

The flags and their help, the checks, `Result.options`, the report's repeat command and the
keywords in errors all come from here. A new option also goes into the signature of `fit`.
`--help` imports this module, so it must not import NumPy or Polars.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from foldwise import arguments
from foldwise.arguments import LABEL, NAMES, SEPARATOR, SWITCH, TEXT, Kind, choice, grid, number
from foldwise.errors import InputError
from foldwise.limits import MAX_DEGREE, MAX_FOLDS, MAX_REPEATS
from foldwise.messages import say

Names = str | Sequence[str]
Grid = float | Sequence[float]
Task = Literal["linear", "logistic", "poisson", "gamma", "tweedie", "negbin", "ordinal", "quantile"]
LinkName = Literal["identity", "log", "logit", "probit", "cloglog"]
Missing = Literal["impute", "drop"]
Errors = Literal["classical", "hc3", "cluster"]
# Also the forms that HC3 takes under weights or fixed effects, and clustering on copies of rows.
ErrorKind = Errors | Literal["weighted", "copies", "few clusters", "hc1"]
Rule = Literal["best", "1se"]
MostShapes = Literal["none", "curves", "pairs", "bands"]
SolverName = Literal["auto", "gd", "sgd"]


class Option(NamedTuple):
    panel: str  # its heading in the help
    kind: Kind
    metavar: str
    help: str
    default: Any = None
    kept: bool = False  # giving the default differs from giving nothing


def _declare(*facts: Any, **more: Any) -> Any:
    return field(default=None, metadata={"option": Option(*facts, **more)})


_columns, _model = partial(_declare, say("Columns")), partial(_declare, say("Model"))
_steps, _stats = partial(_declare, say("Validation")), partial(_declare, say("Statistics"))
_solver, _read = partial(_declare, say("Solver")), partial(_declare, say("Reading"))
_resources, _output = partial(_declare, say("Resources")), partial(_declare, say("Output"))
_INCIDENTAL = ("Resources", "Output")  # these options do not change the result


def _levels(name: str, given: Any) -> dict[str, str]:
    if not isinstance(levels := arguments.plain(given), dict):
        raise InputError.saying(
            "{name} takes a dictionary of levels, such as {{'arm': 'control'}}.", name=name
        )
    return {column: str(arguments.one(name, level)) for column, level in levels.items()}


def _parse_levels(text: str) -> dict[str, str]:
    """A level may hold commas: only one that is followed by `name=` starts the next pair."""
    pairs = (pair.split("=", 1) for pair in re.split(r",(?=[^,=]+=)", text))
    return {column.strip(): level.strip() for column, level in pairs}


_LEVELS = Kind(_levels, _parse_levels)


class Declared:
    """Checks each field of a dataclass of options, and puts its default in place of None."""

    said: dict[str, Any]  # what the user gave that it takes to repeat the result

    def __post_init__(self) -> None:
        said = vars(self)["said"] = {}
        for name, option in declared(type(self)).items():
            given = getattr(self, name)
            value = None if given is None else option.kind.clean(name, given)
            if value is None or (option.default == () and not value):
                value = option.default
            elif option.panel not in _INCIDENTAL and (option.kept or value != option.default):
                said[name] = arguments.plain(value)
            vars(self)[name] = value


def declared(*groups: Any) -> dict[str, Option]:
    return {entry.name: entry.metadata["option"] for group in groups for entry in fields(group)}


# fmt: off
@dataclass(frozen=True)
class FitFields(Declared):
    target: str | None = _columns(TEXT, "COLUMN", say("The column to predict."))
    formula: str | None = _columns(TEXT, "FORMULA", say("In place of --target and --features."))
    features: Names | None = _columns(NAMES, "A,B", say("Columns to use; all others by default."))
    drop: Names = _columns(NAMES, "A,B", say("Columns to leave out."), ())
    categorical: Names = _columns(NAMES, "A,B", say("Treat these numbers as labels."), ())
    baseline: Mapping[str, str] = _columns(
        _LEVELS, "A=level", say("The level that the others are compared with."), {})
    task: Task | None = _model(
        choice(Task), "TASK",
        say("linear, logistic (text or two values), ordinal, poisson, negbin, "
        "gamma, tweedie or quantile."))
    quantile: float | None = _model(
        number(0.001, 0.999), "Q", say("Which one --task quantile predicts; 0.5 by default."))
    order: Names | None = _model(
        NAMES, "A,B,C", say("The classes of --task ordinal, the lowest first."))
    power: float | None = _model(number(1, 2), "P", say("A tweedie model's power; 1.5 by default."))
    link: LinkName | None = _model(
        choice(LinkName), "LINK",
        say("identity, log, logit, probit or cloglog; the task's by default."))
    positive: object = _model(LABEL, "LABEL", say("The class modelled as 1; the last by default."))
    shapes: MostShapes | None = _model(
        choice(MostShapes), "MOST", say("none, curves, pairs (the default), or bands for tables."))
    max_bands: int | None = _model(
        number(2, 50, int), "N",
        say("The most bands of a column under --shapes bands; 8 by default."))
    max_effects: int | Literal["all"] | None = _model(
        number(1, of=int, word="all"), "N", say("The most effects, or all; chosen by default."))
    straight: Names = _model(NAMES, "A,B", say("Columns that may neither bend nor pair."), ())
    no_pairs: Names = _model(
        NAMES, "A,B:C", say("Columns, or single pairs, that may not pair."), ())
    focus: Names = _model(NAMES, "A,B", say("Columns whose effect is the question."), ())
    holidays: str | None = _model(TEXT, "KR", say("A country's public holidays, for dates."))
    text: Names = _model(NAMES, "A,B", say("Columns to read as words; detected by default."), ())
    alpha: Grid | None = _model(
        grid(), "0,0.1", say("Penalties to try; a path, or 0 for a formula."))
    l1_ratio: Grid | None = _model(
        grid(0, 1), "0,0.5,1", say("0 is ridge (the default), 1 is lasso."))
    degree: Grid | None = _model(
        grid(1, MAX_DEGREE, int), "1,2,3", say("Polynomial degrees to try."))
    no_intercept: bool = _model(SWITCH, "", say("Fit through the origin."), False)
    unpenalised: Names = _model(NAMES, "A,B", say("Columns exempt from the penalty."), ())
    penalty_factors: Mapping[str, float] = _model(
        arguments.BY_NAME, "A=2,B=0.5", say("Multiply a column's penalty."), {})
    increasing: Names = _model(NAMES, "A,B", say("The prediction may only rise with these."), ())
    decreasing: Names = _model(NAMES, "A,B", say("The prediction may only fall with these."), ())
    folds: int | Literal["loo"] | None = _steps(
        number(0, MAX_FOLDS, int, "loo"), "K", say("5 by default; 0 skips; loo leaves one out."))
    repeats: int = _steps(
        number(1, MAX_REPEATS, int), "N", say("Deal the folds this many times."), 1, kept=True)
    test_size: float | None = _steps(
        number(0, 1), "SHARE", say("0.2 by default; 0 skips the test."))
    select: Rule = _steps(
        choice(Rule), "RULE", say("best (the default), or 1se for a simpler model."), "best")
    fold_column: str | None = _steps(TEXT, "COLUMN", say("Each row's fold, or the word test."))
    group: str | None = _steps(TEXT, "COLUMN", say("Keep each group on one side of every split."))
    time: str | None = _steps(TEXT, "COLUMN", say("Validate only on later rows."))
    gap: float | str = _steps(
        arguments.SPAN, "SPAN", say("With --time: time left out before held-out rows, as 7d."), 0)
    weights: str | None = _columns(
        TEXT, "COLUMN", say("How much each row matters; only ratios count."))
    counts: str | None = _columns(TEXT, "COLUMN", say("How many times each row occurred."))
    exposure: str | None = _columns(
        TEXT, "COLUMN", say("The mean is proportional to it, as to time."))
    trials: str | None = _columns(TEXT, "COLUMN", say("The target is successes out of this many."))
    seed: int = _steps(number(0, 2**63, int), "N", say("For the splits; 0 by default."), 0)
    missing: Missing | None = _columns(
        choice(Missing), "HOW",
        say("impute, or drop those rows as a formula with no penalty does."))
    se: Errors | None = _stats(
        choice(Errors), "KIND", say("Standard errors: classical, hc3 or cluster."))
    cluster: Names = _stats(NAMES, "A,B", say("Cluster the standard errors, one or two ways."), ())
    firth: bool = _stats(SWITCH, "", say("Firth's fit, for separated classes."), False)
    threshold: float | Literal["cv"] = _stats(
        number(0, 1, word="cv"), "P", say("0.5 by default; cv chooses it in the folds."), 0.5)
    solver: SolverName = _solver(
        choice(SolverName), "NAME", say("auto (exact or Newton), gd or sgd."), "auto", kept=True)
    learning_rate: float | None = _solver(number(), "R", say("A fixed step for gd or sgd."))
    max_iter: int | None = _solver(number(1, of=int), "N", say("The most iterations, or epochs."))
    start: Mapping[str, Any] | None = _solver(
        arguments.BY_NAME, "Intercept=0,x=1", say("Starting values for gd or sgd."))
    n_jobs: int | None = _resources(
        arguments.WHOLE, "N", say("The most threads; every CPU by default."))
    scheduler: str | None = _resources(Kind(), "ADDRESS", say("Run on this Dask cluster."))
    out: Any = _output(
        Kind(parse=Path), "DIR", say("The folder to write; NAME.foldwise by default."))
    no_report: bool = _output(SWITCH, "", say("Skip report.html."), False)
    held_out: bool = _output(SWITCH, "", say("Write each held-out row's prediction too."), False)


@dataclass(frozen=True)
class ReadFields(Declared):
    sheet: str | None = _read(TEXT, "NAME", say("The Excel sheet."))
    encoding: str | None = _read(TEXT, "NAME", say("Such as cp949; detected by default."))
    separator: str | None = _read(SEPARATOR, "CHAR", say("Between fields; detected by default."))
    decimal: str | None = _read(TEXT, "MARK", say("The decimal mark: . or ,"))
    date_order: str | None = _read(
        arguments.DATE_ORDER, "ORDER", say("dmy, mdy or ymd, for dates like 01/02/2024."))
    na: tuple[str, ...] = _read(
        arguments.SPELLINGS, "TEXT", say("Another spelling of missing; may be repeated."), ())
    header_row: int | None = _read(
        arguments.WHOLE, "N", say("The line that holds the column names."))
    keep_case: bool = _read(
        SWITCH, "", say("Labels that differ in case are different levels."), False)
    memory_limit: int | None = _resources(
        Kind(), "SIZE", say("Stream from disk to stay within this."))
# fmt: on

OPTIONS = declared(FitFields, ReadFields)
