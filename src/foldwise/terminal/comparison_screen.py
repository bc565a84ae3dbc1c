"""The screen of `foldwise compare`: both losses, their difference, and what follows from it."""

from rich.console import Group, RenderableType

from foldwise.formatting import between, number
from foldwise.terminal.output import grid, paragraph, text
from foldwise.workflow.comparing.pairing import Difference, Paired


def comparison_screen(paired: Paired) -> RenderableType:
    parts = {"Validation": paired.validation, "Test": paired.test}
    lines = [
        [name, f"{d.rows:,}", *map(number, (d.a, d.b, d.value)), between(d.lower, d.upper)]
        for name, d in parts.items()
        if d is not None
    ]
    return Group(
        text(f"Two models of {paired.target}", "bold"),
        grid([["A", paired.a], ["B", paired.b]]),
        text(f"\nTheir {paired.loss} on the same held-out rows. Lower is better.", "bold"),
        grid(lines, ["", "rows", "A", "B", "A − B", "95% interval"], numeric=True),
        text(""),
        *([paragraph(_reading(paired.validation))] if paired.validation else []),
        *(paragraph(note.message) for note in paired.notes),
    )


def _reading(found: Difference) -> str:
    if abs(found.value) <= 1e-9 * found.a:
        return "On validation, the two have the same loss."
    better = "B" if found.value > 0 else "A"
    if found.lower is None or found.upper is None:
        return f"On validation, {better} is ahead, on too few rows or groups to give an interval."
    if found.lower > 0 or found.upper < 0:
        return f"On validation, {better} predicts better, by more than chance explains."
    return f"On validation, {better} is ahead, but by no more than chance could explain."
