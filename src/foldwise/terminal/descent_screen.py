"""The screen of a gradient descent that failed: how the cost moved, and where the weights ended."""

import math
from collections.abc import Iterator

import numpy as np
from rich.console import RenderableType, group

from foldwise.errors import ConvergenceError
from foldwise.formatting import number, percent
from foldwise.notes import counted
from foldwise.terminal.output import grid, paragraph, text
from foldwise.workflow.findings import DescentHistory

_COSTS_SHOWN, _MOST_TERMS, _BAR = 11, 36, 30


@group()
def descent_screen(error: ConvergenceError) -> Iterator[RenderableType]:
    history = error.history
    yield text("Descent did not finish, so no model was saved", "bold")
    yield paragraph(f"Below is {error.history_of}.")
    yield text("\nThe cost", "bold")
    yield _costs(history)
    yield paragraph(_trend(history))
    yield text(f"\nThe weights after {counted(history.iterations[-1], 'iteration')}", "bold")
    yield from _weights(history, error.history_classes)
    yield paragraph(
        "Descent ran on standardised columns, and the weights are converted back to your units. "
        "For descent on the columns as they are, see foldwise lab or foldwise.learn.\n",
        "dim",
    )


def _costs(history: DescentHistory) -> RenderableType:
    shown = np.unique(np.linspace(0, len(history.costs) - 1, _COSTS_SHOWN).round().astype(int))
    costs = history.costs[shown]
    # Not every family's cost is positive.
    heights = np.nan_to_num(
        costs - costs.min(initial=0, where=costs < 0), nan=np.inf, posinf=np.inf
    )
    tallest = heights.max(initial=0, where=np.isfinite(heights)) or 1
    lengths = (_BAR * (heights / tallest).clip(0, 1)).round().astype(int)
    rows = [
        [f"{step:,}", _finite(cost, 6), ("#" * length).ljust(_BAR, "·")]
        for step, cost, length in zip(history.iterations[shown], costs, lengths, strict=True)
    ]
    return grid(rows, ["iteration", "cost J", ""], numeric=True)


def _trend(history: DescentHistory) -> str:
    """What the costs say about the learning rate."""
    costs, steps = history.costs, history.iterations
    if not costs[-1] <= costs[0]:
        return "The cost rose: the steps jump over the minimum and land higher. Try a smaller rate."
    recent = max(0, len(costs) - 1 - max(1, len(costs) // 10))
    rounding = 1e-9 * abs(costs[recent])
    if (np.diff(costs[recent:]) > rounding).any():
        return "The cost goes up and down: the steps are too long to settle. Try a smaller rate."
    fall = costs[recent] - costs[-1]
    last = f"In the last {counted(steps[-1] - steps[recent], 'iteration')}"
    if fall <= rounding or not costs[recent]:
        return f"{last} the cost hardly moved, but a fit ends only when its gradient is zero."
    return (
        f"{last} the cost still fell, by {percent(fall / abs(costs[recent]))}. Try more "
        "iterations, or a larger rate."
    )


def _weights(history: DescentHistory, classes: tuple[str, ...]) -> Iterator[RenderableType]:
    last = np.atleast_2d(history.coefficients[-1])
    header = classes[1:] if len(last) > 1 else ["weight"]
    rows = [
        [term, *(_finite(weight, 6) for weight in weights)]
        for term, weights in zip(history.terms[:_MOST_TERMS], last.T, strict=False)
    ]
    yield grid(rows, ["term", *header], numeric=True)
    if classes:
        which = "each class" if len(last) > 1 else f"'{classes[1]}'"
        yield paragraph(f"They give the log odds of {which} against '{classes[0]}'.", "dim")
    if hidden := len(history.terms) - len(rows):
        yield paragraph(f"In Python, the error's history has the other {hidden:,} too.", "dim")


def _finite(value: float, digits: int) -> str:
    return number(value, digits) if math.isfinite(value) else "overflowed"
