"""Whether more rows would help: the learning curve, and an answer that follows it."""

import numpy as np

from foldwise.formatting import percent
from foldwise.numerics.arrays import Array
from foldwise.report.drawing.axes import Axis, span
from foldwise.report.drawing.charts import Chart
from foldwise.views.target_words import TargetWords
from foldwise.views.unseen_rows import why_unranked
from foldwise.workflow.findings import Diagnostics, Findings

_SLIGHT, _CLEAR = 0.02, 0.05  # as shares of the validation loss


def learning_chart(found: Findings, extra: Diagnostics) -> Chart:
    words = TargetWords(found.model)
    rows, own, unseen = np.array(extra.learning_curve).T
    own, unseen = words.shown_loss(own), words.shown_loss(unseen)
    chart = Chart(
        f"Would more rows help{' the straight model' * found.model.learned_penalties}?",
        Axis("rows learned from", style="whole"),
        Axis(f"{words.loss_in_full} (lower is better)", span(0, own, 1.1 * unseen)),
        read_curve(rows, own, unseen, beats_baseline=not why_unranked(found))
        + sample_remark(extra, "The curve is made from"),
    )
    for losses, colour, name in ((own, "blue", "training"), (unseen, "orange", "validation")):
        chart.line(rows, losses, colour, f"{name} rows")
        chart.dots(rows, losses, colour)
    return chart


def read_curve(rows: Array, own: Array, unseen: Array, *, beats_baseline: bool) -> str:
    """More rows help only if the validation loss is still falling, and has room left to fall."""
    # With endless rows the two losses would meet, about halfway between where they are.
    room = (1 - own[-1] / unseen[-1]) / 2 if unseen[-1] > 0 else 0.0
    if room <= _SLIGHT and unseen[-1] >= own[-1] * (1 - _CLEAR):
        return "Hardly: the two losses have nearly met."
    half = int(np.argmin(np.abs(rows[:-1] - rows[-1] / 2)))
    start = half if unseen[-1] < unseen[0] else 0
    fall = 1 - unseen[-1] / unseen[start] if unseen[start] > 0 else 0.0
    stretch = f"from {rows[start]:,.0f} rows to {rows[-1]:,.0f}"
    if fall <= _SLIGHT / 2:
        moved = "rose" if fall < -_SLIGHT / 2 else "stayed level"
        return f"The curve gives no sign of it: {stretch}, the validation loss {moved}."
    fell = f"{stretch}, the validation loss fell by {percent(fall)}"
    if not beats_baseline:
        return f"It is not clear: {fell}, but the model has yet to beat the baseline clearly."
    if unseen[-1] > (1 + _SLIGHT) * unseen.min():
        return f"It is not clear: {fell}, but it was lower still with fewer rows."
    if room <= _SLIGHT:
        return f"It is not clear: {fell}, but it is already below the training loss."
    return (
        f"{'Probably' if min(fall, room) > _CLEAR else 'A little'}: {fell}. The lines would meet "
        f"if it fell by roughly {percent(room)} more."
    )


def sample_remark(extra: Diagnostics | None, opening: str) -> str:
    rows = extra.curve_rows if extra else 0
    return f" {opening} a sample of about {rows:,} rows." * bool(rows)
