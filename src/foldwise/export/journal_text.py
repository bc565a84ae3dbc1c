"""The cells of the table that journals print, in each format's own notation."""

from collections.abc import Callable

import polars as pl

from foldwise.messages import joined, say, worded
from foldwise.views.journal_table import Estimate, JournalTable

Write = Callable[[str], str]


def journal_cells(
    table: JournalTable, text: Write, figure: Write, indent: str
) -> tuple[list[list[str]], list[bool]]:
    """The header and rows, and which columns hold text. A level has `indent` before it."""

    def cells(estimate: Estimate) -> list[str]:
        shown = text(estimate.word) or (estimate.value and figure(estimate.value))
        if estimate.lower:
            ends = say(
                "{lower} to {upper}", lower=figure(estimate.lower), upper=figure(estimate.upper)
            )
            shown += f" ({worded(ends)})"
        return [shown, estimate.p and figure(estimate.p)][: 1 + table.has_tests]

    header = [text(say("Term"))]
    for heading in table.headings:
        title = say("{heading} (95% interval)", heading=heading) if table.has_intervals else heading
        header += [text(title), *"p" * table.has_tests]
    rows = [
        [
            indent + text(line.level) if line.level else text(line.term),
            *(cell for estimate in line.estimates for cell in cells(estimate)),
        ]
        for line in table.lines
    ]
    return [header, *rows], [True] + [False] * (len(header) - 1)


def journal_frame(table: JournalTable) -> pl.DataFrame:
    """For a spreadsheet, which would take `-1 (-2 to 0)` for a formula: a figure in each cell."""
    columns = {
        say("Term"): [e.term for e in table.lines],
        say("Level"): [e.level for e in table.lines],
    }
    for margin, (heading, which) in enumerate(zip(table.headings, table.contrasts, strict=True)):
        own = [line.estimates[margin] for line in table.lines]
        columns[heading] = [e.word or e.value.replace(",", "") for e in own]
        if table.has_intervals:
            columns[joined([say("95% lower"), which], ", ")] = [
                e.lower.replace(",", "") for e in own
            ]
            columns[joined([say("95% upper"), which], ", ")] = [
                e.upper.replace(",", "") for e in own
            ]
        if table.has_tests:
            columns[joined(["p", which], ", ")] = [e.p for e in own]
    cells = {worded(name): list(map(worded, column)) for name, column in columns.items()}
    return pl.DataFrame(cells).select(pl.all().replace("", None))
