"""What was read, every note, how the solver ended, and how to repeat the run."""

from collections.abc import Iterator

import numpy as np

from foldwise.formatting import between, column_value, number, shown_of
from foldwise.notes import counted
from foldwise.report.drawing.axes import Axis
from foldwise.report.drawing.charts import Chart
from foldwise.report.drawing.elements import CodeCard, Element, Prose, TableCard
from foldwise.report.repeating import python_call, shell_command
from foldwise.views.captions import note_lines
from foldwise.workflow.findings import DescentHistory, Findings, Role

_OPEN, _MOST_LISTED, _POINTS = 15, 1000, 300


def data_elements(found: Findings) -> Iterator[Element]:
    data = found.data
    # In a very wide table, the columns that are not plain numbers are the ones to check.
    roles = sorted(data.roles, key=lambda role: (role.role != "target", role.role == "number"))
    rows = [
        [role.column, role.role, _values(role), f"{role.missing:,}" if role.missing else ""]
        for role in roles[:_MOST_LISTED]
    ]
    stored = len(roles) - len(found.model.derived)
    kept = data.description + f", {data.place}" * (data.place not in data.description)
    yield Prose(
        f"{data.name} ({kept}) has {counted(data.read, 'row')} and "
        f"{counted(stored, 'column')}. The model used {counted(found.rows['used'], 'row')}."
    )
    caption = shown_of(len(rows), len(roles), "first")
    yield _list("The columns", ["Column", "Role", "Values", "Missing"], rows, caption)
    if notes := note_lines(found.notes[:_MOST_LISTED]):
        caption = shown_of(len(notes), len(found.notes), "first; --json gives them all")
        yield _list(counted(len(found.notes), "note"), [], notes, caption)


def _list(title: str, header: list[str], rows: list[list[str]], caption: str) -> TableCard:
    return TableCard(title, header, rows, caption, "words" + " folded" * (len(rows) > _OPEN))


def _values(role: Role) -> str:
    if role.column not in role.spans:
        return counted(role.levels, "level") if role.levels else ""
    ends = role.spans[role.column]
    if role.role == "date":
        return " to ".join(str(np.datetime64(int(np.floor(days)), "D")) for days in ends)
    return between(*ends, column_value)


def repeat_elements(found: Findings) -> Iterator[Element]:
    yield Prose("The same data, options and version give the same result.")
    if command := shell_command(found):
        yield CodeCard("In a shell, from the folder that holds the data", command)
    yield CodeCard("In Python", python_call(found))
    solver = found.solver
    violation = number(solver.violation, 1).replace("-", "−")  # a line could break at a hyphen
    ending = f"Converged by {solver.method}"
    ending += f" in {counted(solver.iterations, 'iteration')}" * (solver.iterations > 1)
    facts = [
        ["Version", found.model.made_by],
        ["Seed", str(found.options.get("seed", 0))],
        ["Data hash", found.data.fingerprint or "not taken, as the report was switched off"],
        ["Solver", f"{ending}. The optimality conditions hold to {violation}."],
        ["Passes", f"{solver.passes:,} over the rows, for all four steps"],
    ]
    yield TableCard("The run", [], facts, style="words" + " half" * bool(found.history))
    if found.history is not None:
        yield _descent_chart(found.history)


def _descent_chart(history: DescentHistory) -> Chart:
    count = len(history.costs)
    kept = np.unique(np.geomspace(1, count, _POINTS).round().astype(int)) - 1
    kept = kept if count > _POINTS else np.arange(count)
    caption = "The cost, with its penalty, while the saved model was trained."
    caption += f" {len(kept)} of the iterations are drawn." * (len(kept) < count)
    chart = Chart("The descent", Axis("iteration", style="whole"), Axis("cost"), caption)
    chart.line(history.iterations[kept], history.costs[kept], "blue")
    return chart
