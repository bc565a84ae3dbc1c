"""Whether more rows would help: the learning curve, and an answer that follows it."""

import numpy as np

from foldwise.formatting import percent
from foldwise.messages import say, sentences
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
        say("Would more rows help the straight model?")
        if found.model.learned_penalties
        else say("Would more rows help?"),
        Axis(say("rows learned from"), style="whole"),
        Axis(
            say("{loss_in_full} (lower is better)", loss_in_full=words.loss_in_full),
            span(0, own, 1.1 * unseen),
        ),
        sentences(
            read_curve(rows, own, unseen, beats_baseline=not why_unranked(found)),
            say("The curve is made from a sample of about {count:,} rows.", count=extra.curve_rows)
            if extra.curve_rows
            else "",
        ),
    )
    for losses, colour, name in (
        (own, "blue", say("training rows")),
        (unseen, "orange", say("validation rows")),
    ):
        chart.line(rows, losses, colour, name)
        chart.dots(rows, losses, colour)
    return chart


def read_curve(rows: Array, own: Array, unseen: Array, *, beats_baseline: bool) -> str:
    """More rows help only if the validation loss is still falling, and has room left to fall."""
    # With endless rows the two losses would meet, about halfway between where they are.
    room = (1 - own[-1] / unseen[-1]) / 2 if unseen[-1] > 0 else 0.0
    if room <= _SLIGHT and unseen[-1] >= own[-1] * (1 - _CLEAR):
        return say("Hardly: the two losses have nearly met.")
    half = int(np.argmin(np.abs(rows[:-1] - rows[-1] / 2)))
    start = half if unseen[-1] < unseen[0] else 0
    fall = 1 - unseen[-1] / unseen[start] if unseen[start] > 0 else 0.0
    first, last = rows[start], rows[-1]
    if fall < -_SLIGHT / 2:
        return say(
            "The curve gives no sign of it: from {first:,.0f} rows to {last:,.0f}, the validation "
            "loss rose.",
            first=first,
            last=last,
        )
    if fall <= _SLIGHT / 2:
        return say(
            "The curve gives no sign of it: from {first:,.0f} rows to {last:,.0f}, the validation "
            "loss stayed level.",
            first=first,
            last=last,
        )
    fell = say(
        "From {first:,.0f} rows to {last:,.0f}, the validation loss fell by {share}.",
        first=first,
        last=last,
        share=percent(fall),
    )
    unclear = say("It is not clear.")
    if not beats_baseline:
        return sentences(unclear, fell, say("But the model has yet to beat the baseline clearly."))
    if unseen[-1] > (1 + _SLIGHT) * unseen.min():
        return sentences(unclear, fell, say("But it was lower still with fewer rows."))
    if room <= _SLIGHT:
        return sentences(unclear, fell, say("But it is already below the training loss."))
    answer = say("Probably.") if min(fall, room) > _CLEAR else say("A little.")
    return sentences(
        answer,
        fell,
        say("The lines would meet if it fell by roughly {share} more.", share=percent(room)),
    )
