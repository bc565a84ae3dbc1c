"""The screen of `foldwise compare`: both losses, their difference, and what follows from it."""

from rich.console import Group, RenderableType

from foldwise.formatting import between, number
from foldwise.messages import say
from foldwise.terminal.output import grid, heading, paragraph, text
from foldwise.workflow.comparing.pairing import Difference, Paired


def comparison_screen(paired: Paired) -> RenderableType:
    parts = {say("Validation"): paired.validation, say("Test"): paired.test}
    lines = [
        [name, f"{d.rows:,}", *map(number, (d.a, d.b, d.value)), between(d.lower, d.upper)]
        for name, d in parts.items()
        if d is not None
    ]
    return Group(
        text(say("Two models of {target}", target=paired.target), "bold"),
        grid([["A", paired.a], ["B", paired.b]]),
        heading(say("Their {loss} on the same held-out rows. Lower is better.", loss=paired.loss)),
        grid(lines, ["", say("rows"), "A", "B", "A − B", say("95% interval")], numeric=True),
        text(""),
        *([paragraph(_reading(paired.validation))] if paired.validation else []),
        *(paragraph(note.message) for note in paired.notes),
    )


def _reading(found: Difference) -> str:
    if abs(found.value) <= 1e-9 * found.a:
        return say("On validation, the two have the same loss.")
    better = "B" if found.value > 0 else "A"
    if found.lower is None or found.upper is None:
        return say(
            "On validation, {better} is ahead, on too few rows or groups to give an interval.",
            better=better,
        )
    if found.lower > 0 or found.upper < 0:
        return say(
            "On validation, {better} predicts better, by more than chance explains.", better=better
        )
    return say(
        "On validation, {better} is ahead, but by no more than chance could explain.", better=better
    )
