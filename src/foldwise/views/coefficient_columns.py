"""The rows of `coefficient_table`, written for people: which columns, and how each is rounded."""

from collections.abc import Callable
from functools import partial

import polars as pl

from foldwise.formatting import between, number, p_value, ratio
from foldwise.messages import joined, say
from foldwise.model.schema import ModelData
from foldwise.views.table_words import term_name
from foldwise.views.target_words import TargetWords

AT_BOUND = say("at its bound")


def written_columns(model: ModelData, table: pl.DataFrame, *, report: bool) -> dict[str, list[str]]:
    """The columns that apply to this model, by their headings in the report or on the screen."""

    def add(on_screen: str, in_report: str, show: Callable[..., str], *names: str) -> list[str]:
        cells = []
        if heading := in_report if report else on_screen:  # with no heading, it is left out there
            cells = columns[heading] = [show(*row) for row in table.select(names).rows()]
        return cells

    columns: dict[str, list[str]] = {}
    method, words = model.inference.method, TargetWords(model)
    has_errors, has_tests = method != "none", method not in ("none", "posterior")
    if model.margins > 1:
        add(
            say("term"),
            say("Term (class)"),
            partial(_of_class, report=report),
            "term",
            "class",
        )
    else:
        add(say("term"), say("Term"), term_name, "term")
    values = add(
        say("coefficient"), say("Coefficient"), _or_left_out if report else number, "coefficient"
    )
    interval, intervals = say("95% interval"), []
    if has_errors:
        add(say("std. error"), "", _error, "std_error")
        in_full = say("95% interval, free of shrinkage") if method == "posterior" else interval
        # A narrow screen has room for one interval, and the ratio's is the one that people quote.
        intervals = add("" if words.ratio else interval, in_full, _ends, "lower", "upper")
    if has_tests:
        add("p", "", p_value, "p_value")
    if key := words.ratio_column:
        add(words.ratio, "", _unless_intercept(ratio), "term", key)
        add("", words.ratio_heading, ratio, key)
        if has_errors:
            ends, short = (
                (f"{key}_lower", f"{key}_upper"),
                partial(_ends, show=partial(ratio, digits=3)),
            )
            intervals = add(interval, "", _unless_intercept(short), "term", *ends) or intervals
            add("", say("Its interval"), partial(_ends, show=ratio), *ends)
    if has_tests:
        add("", "p", p_value, "p_value")
    held = {term.name for term in model.terms if term.at_bound}
    for row in table["term"].is_in(held).arg_true():
        (intervals or values)[row] = AT_BOUND
    return columns


def term_test_rows(model: ModelData) -> list[list[str]]:
    """A header, and a row for each test; none if the coefficients' own tests say as much."""
    tests = model.inference.term_tests
    if all(test.df == 1 and ":" not in name for name, test in tests.items()):
        tests = {}
    header = [
        say("term"),
        "χ²" if model.inference.degrees_of_freedom is None else "F",
        say("df"),
        "p",
    ]
    return [header] + [
        [name, number(test.statistic), f"{test.df:,}", p_value(test.p_value)]
        for name, test in tests.items()
    ]


def exported_figures(column: pl.Series) -> list[str]:
    """An exported table keeps each column apart, and leaves what is not known empty."""
    rounded = p_value if column.name == "p_value" else ratio if "_ratio" in column.name else number
    return ["" if value is None else rounded(value) for value in column]


def _of_class(term: str, label: str, *, report: bool) -> str:
    return joined([term_name(term), f"({label})"] if report else [label, term_name(term)])


def _or_left_out(value: float | None) -> str:
    return say("left out") if value is None else number(value)


def _error(value: float | None) -> str:
    return "" if value == 0 else number(value, 3)


def _ends(lower: float | None, upper: float | None, **how: Callable[[float], str]) -> str:
    """Only a baseline level is known to be exactly 0, or as a ratio 1."""
    return say("baseline") if lower == upper and lower in (0, 1) else between(lower, upper, **how)


def _unless_intercept(show: Callable[..., str]) -> Callable[..., str]:
    return lambda term, *values: "" if term == "Intercept" else show(*values)
