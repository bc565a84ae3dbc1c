"""What was read, every note, how the solver ended, and how to repeat the run."""

from collections.abc import Iterator
from pathlib import PurePath

import numpy as np

from foldwise.formatting import between, column_value, number
from foldwise.messages import row_count, say, say_counted, sentences
from foldwise.report.drawing.axes import Axis
from foldwise.report.drawing.charts import Chart
from foldwise.report.drawing.elements import CodeCard, Element, Prose, TableCard
from foldwise.report.repeating import python_call, shell_command
from foldwise.views.captions import describe_cut, note_lines, role_name
from foldwise.workflow.findings import DescentHistory, Findings, Role

_OPEN, _MOST_LISTED, _POINTS = 15, 1000, 300


def data_elements(found: Findings, cautions: list[str]) -> Iterator[Element]:
    data = found.data
    # In a very wide table, the columns that are not plain numbers are the ones to check.
    roles = sorted(data.roles, key=lambda role: (role.role != "target", role.role == "number"))
    rows = [
        [
            role.column,
            role_name(role.role),
            _values(role),
            f"{role.missing:,}" if role.missing else "",
        ]
        for role in roles[:_MOST_LISTED]
    ]
    derived = {own.name for own in found.model.derived}
    stored = sum(role.column not in derived for role in roles)
    yield Prose(
        say(
            "{name} ({kept}) has {rows} and {columns}. The model used {used}.",
            name=data.name,
            kept=data.source,
            rows=row_count(data.read),
            columns=say_counted("{count:,.0f} column", "{count:,.0f} columns", stored),
            used=row_count(found.rows["used"]),
        )
    )
    if cautions:
        yield _list(say("More to be careful about"), [], [[own] for own in cautions], "")
    caption = describe_cut(len(rows), len(roles), "first")
    yield _list(
        say("The columns"),
        [say("Column"), say("Role"), say("Values"), say("Missing")],
        rows,
        caption,
    )
    if notes := note_lines(found.notes[:_MOST_LISTED]):
        caption = describe_cut(len(notes), len(found.notes), "json")
        yield _list(
            say_counted("{count:,.0f} note", "{count:,.0f} notes", len(found.notes)),
            [],
            notes,
            caption,
        )


def _list(title: str, header: list[str], rows: list[list[str]], caption: str) -> TableCard:
    return TableCard(title, header, rows, caption, "words" + " folded" * (len(rows) > _OPEN))


def _values(role: Role) -> str:
    if role.column not in role.spans:
        return (
            say_counted("{count:,.0f} level", "{count:,.0f} levels", role.levels)
            if role.levels
            else ""
        )
    ends = role.spans[role.column]
    if role.role == "date":
        return between(*ends, lambda days: str(np.datetime64(int(np.floor(days)), "D")))
    return between(*ends, column_value)


def repeat_elements(found: Findings) -> Iterator[Element]:
    yield Prose(say("The same data, options and version give the same result."))
    if command := shell_command(found):
        top = PurePath(found.data.name).parts[0]  # a pattern begins with its folder
        yield CodeCard(say("In a shell, from the folder that holds '{name}'", name=top), command)
    yield CodeCard(say("In Python"), python_call(found))
    solver = found.solver
    violation = number(solver.violation, 1).replace("-", "−")  # a line could break at a hyphen
    ending = say("Converged by {method}.", method=solver.method)
    if solver.iterations > 1:
        ending = say_counted(
            "Converged by {method} in {count:,.0f} iteration.",
            "Converged by {method} in {count:,.0f} iterations.",
            solver.iterations,
            method=solver.method,
        )
    facts: list[list[str]] = [
        [say("Version"), found.model.made_by],
        [say("Seed"), str(found.options.get("seed", 0))],
        [
            say("Data hash"),
            found.data.fingerprint or say("not taken, as the report was switched off"),
        ],
        [
            say("Solver"),
            sentences(
                ending, say("The optimality conditions hold to {violation}.", violation=violation)
            ),
        ],
        [say("Passes"), say("{passes:,} over the rows, for all four steps", passes=solver.passes)],
    ]
    yield TableCard(say("The run"), [], facts, style="words" + " half" * bool(found.history))
    if found.history is not None:
        yield _descent_chart(found.history)


def _descent_chart(history: DescentHistory) -> Chart:
    count = len(history.costs)
    kept = np.unique(np.geomspace(1, count, _POINTS).round().astype(int)) - 1
    kept = kept if count > _POINTS else np.arange(count)
    caption = say("The cost, with its penalty, while the saved model was trained.")
    caption = sentences(
        caption,
        say("{count} of the iterations are drawn.", count=len(kept)) if len(kept) < count else "",
    )
    chart = Chart(
        say("The descent"), Axis(say("iteration"), style="whole"), Axis(say("cost")), caption
    )
    chart.line(history.iterations[kept], history.costs[kept], "blue")
    return chart
