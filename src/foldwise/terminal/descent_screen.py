"""The screen of a gradient descent that failed: how the cost moved, and where the weights ended."""

import math
from collections.abc import Iterator

import numpy as np
from rich.console import RenderableType, group

from foldwise.errors import ConvergenceError
from foldwise.formatting import number, percent
from foldwise.messages import say, say_counted
from foldwise.terminal.output import grid, heading, paragraph, text
from foldwise.views.table_words import term_name
from foldwise.workflow.findings import DescentHistory

_COSTS_SHOWN, _MOST_TERMS, _BAR = 11, 36, 30


@group()
def descent_screen(error: ConvergenceError) -> Iterator[RenderableType]:
    history = error.history
    yield text(say("Descent did not finish, so no model was saved"), "bold")
    yield paragraph(say("Below is {model}.", model=error.history_of))
    yield heading(say("The cost"))
    yield _costs(history)
    yield paragraph(_trend(history))
    yield heading(
        say_counted(
            "The weights after {count:,.0f} iteration",
            "The weights after {count:,.0f} iterations",
            history.iterations[-1],
        )
    )
    yield from _weights(history, error.history_classes)
    yield paragraph(
        say(
            "Descent ran on standardised columns, and the weights are converted back to your "
            "units. For descent on the columns as they are, see foldwise lab or foldwise.learn."
        ),
        "dim",
    )
    yield text("")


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
    return grid(rows, [say("iteration"), say("cost J"), ""], numeric=True)


def _trend(history: DescentHistory) -> str:
    """What the costs say about the learning rate."""
    costs, steps = history.costs, history.iterations
    if not costs[-1] <= costs[0]:
        return say(
            "The cost rose: the steps jump over the minimum and land higher. Try a smaller rate."
        )
    recent = max(0, len(costs) - 1 - max(1, len(costs) // 10))
    rounding = 1e-9 * abs(costs[recent])
    if (np.diff(costs[recent:]) > rounding).any():
        return say(
            "The cost goes up and down: the steps are too long to settle. Try a smaller rate."
        )
    fall = costs[recent] - costs[-1]
    last = steps[-1] - steps[recent]
    if fall <= rounding or not costs[recent]:
        return say_counted(
            "In the last {count:,.0f} iteration the cost hardly moved, but a fit ends only when "
            "its gradient is zero.",
            "In the last {count:,.0f} iterations the cost hardly moved, but a fit ends only when "
            "its gradient is zero.",
            last,
        )
    return say_counted(
        "In the last {count:,.0f} iteration the cost still fell, by {share}. Try more iterations, "
        "or a larger rate.",
        "In the last {count:,.0f} iterations the cost still fell, by {share}. Try more iterations, "
        "or a larger rate.",
        last,
        share=percent(fall / abs(costs[recent])),
    )


def _weights(history: DescentHistory, classes: tuple[str, ...]) -> Iterator[RenderableType]:
    last = np.atleast_2d(history.coefficients[-1])
    header = classes[1:] if len(last) > 1 else [say("weight")]
    rows = [
        [term_name(term), *(_finite(weight, 6) for weight in weights)]
        for term, weights in zip(history.terms[:_MOST_TERMS], last.T, strict=False)
    ]
    yield grid(rows, [say("term"), *header], numeric=True)
    if len(last) > 1:
        yield paragraph(
            say(
                "They give the log odds of each class against '{reference}'.", reference=classes[0]
            ),
            "dim",
        )
    elif classes:
        yield paragraph(
            say(
                "They give the log odds of '{label}' against '{reference}'.",
                label=classes[1],
                reference=classes[0],
            ),
            "dim",
        )
    if hidden := len(history.terms) - len(rows):
        yield paragraph(
            say("In Python, the error's history has the other {hidden:,} too.", hidden=hidden),
            "dim",
        )


def _finite(value: float, digits: int) -> str:
    return number(value, digits) if math.isfinite(value) else say("overflowed")
