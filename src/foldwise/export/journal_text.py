"""The cells of the table that journals print, in each format's own notation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import zip_longest

import polars as pl

from foldwise.messages import joined, say, worded
from foldwise.views.journal_facts import Estimate
from foldwise.views.journal_table import JournalTable, Line

Rows = list[list[str]]


@dataclass(frozen=True)
class Notation:
    text: Callable[[str], str]
    figure: Callable[[str], str]
    indent: str  # before a level


@dataclass(frozen=True)
class Cells:
    sections: list[Rows]  # the first starts with the header
    alignment: str  # l, c or r for each column
    notes: list[str]
    together: int = 1  # how many columns of figures belong to each other


def journal_cells(table: JournalTable, write: Notation) -> Cells:
    def estimate(own: Estimate) -> list[str]:
        """Its figure or word, and then any errors."""
        stars = own.stars * table.is_stacked
        parts = [write.text(own.word) or (own.value and write.figure(own.value + stars))]
        if table.std_errors and own.error:
            parts.append(f"({write.figure(own.error)})")
        elif own.lower:
            to = write.text(say("{lower} to {upper}", lower="", upper=""))
            parts.append(f"({write.figure(own.lower)}{to}{write.figure(own.upper)})")
        if table.is_stacked and own.p and not own.value:
            parts.append(write.figure(f"p < {own.p[1:]}" if own.p[0] == "<" else f"p = {own.p}"))
        return list(filter(None, parts)) or [""]

    def rows(lines: list[Line]) -> Iterator[list[str]]:
        for line in lines:
            name = write.indent + write.text(line.level) if line.level else write.text(line.term)
            if table.is_stacked:
                yield from map(
                    list, zip_longest([name], *map(estimate, line.estimates), fillvalue="")
                )
                continue
            cells = ([" ".join(estimate(e)), e.p and write.figure(e.p)] for e in line.estimates)
            yield [name, *(cell for own in cells for cell in own[:together])]

    together = 1 if table.is_stacked else 1 + table.columns[0].has_tests
    header, head = [say("Term") if not table.head else ""], table.head
    for column in table.columns:
        title = column.heading
        if column.has_errors and not table.is_stacked:
            title = say("{heading} (95% interval)", heading=title)
        header += [column.model or title, "p"][:together]
    if head and {column.heading for column in table.columns} != {say("Estimate")}:
        head = [*head, Line(say("Shown"), "", [Estimate(word=c.heading) for c in table.columns])]
    return Cells(
        [[list(map(write.text, header)), *rows(head)], [*rows(table.terms)], [*rows(table.foot)]],
        "l" + ("c" if table.is_stacked else "r") * (len(header) - 1),
        list(map(write.text, table.notes())),
        together,
    )


def journal_frame(table: JournalTable) -> pl.DataFrame:
    """For a spreadsheet, which would take `-1 (-2 to 0)` for a formula: a figure in each cell."""
    lines = [*table.head, *table.terms, *table.foot]
    columns = {say("Term"): [e.term for e in lines], say("Level"): [e.level for e in lines]}
    errors = {"lower": say("95% lower"), "upper": say("95% upper")}
    if table.std_errors:
        errors = {"error": say("Std. error")}
    for position, column in enumerate(table.columns):
        own = [line.estimates[position] for line in lines]
        name = joined([column.heading, column.model], ", ")
        columns[name] = [e.word or e.value.replace(",", "") for e in own]
        fields = (errors if column.has_errors else {}) | ({"p": "p"} if column.has_tests else {})
        for key, title in fields.items():
            name = joined([title, column.contrast, column.model], ", ")
            columns[name] = [getattr(e, key).replace(",", "") for e in own]
    cells = {worded(name): list(map(worded, column)) for name, column in columns.items()}
    return pl.DataFrame(cells).select(pl.all().replace("", None))
