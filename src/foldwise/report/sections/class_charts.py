"""A logistic model's decisions and probabilities on held-out rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from foldwise.formatting import number, percent
from foldwise.messages import say, sentences
from foldwise.metrics.ranking import Curve
from foldwise.model.schema import Target
from foldwise.numerics.arrays import Array
from foldwise.numerics.logits import sigmoid
from foldwise.report.drawing.axes import Axis, span
from foldwise.report.drawing.charts import COLOURS, Chart
from foldwise.report.drawing.elements import Element, Entry, Shaded, TableCard
from foldwise.views.captions import describe_cut
from foldwise.workflow.findings import HeldOut

_MOST_CONFUSED, _MOST_LISTED, _POINTS, _BINS, _ROWS_PER_BIN = 12, 200, 300, 10, 15
_UNIT, _HALF_WIDTH = (-0.03, 1.03), 4


def class_charts(target: Target, held: HeldOut) -> Iterator[Element]:
    common = np.argsort(-held.confusion.sum(axis=1), kind="stable")
    several, fits_beside = target.positive is None, len(common) <= _HALF_WIDTH
    confusion = _confusion(target, held.confusion, np.sort(common[:_MOST_CONFUSED]))
    if fits_beside:
        yield confusion
    curves = {target.modelled[1]: held.curves[0]}
    if several:
        drawn = np.sort(common[: len(COLOURS)])
        curves = {target.modelled[label]: held.curves[label] for label in drawn}
    if curves := {name: curve for name, curve in curves.items() if curve.defined}:
        yield from _curve_charts(curves, len(common), len(held.rows))
    if not fits_beside:
        yield confusion
    if several:
        yield _by_class(target, held, common[:_MOST_LISTED])


def _confusion(target: Target, counts: Array, kept: Array) -> TableCard:
    names = [target.modelled[label] for label in kept]
    caption = say("Each line is an actual class, and each column a predicted one. Blue is right.")
    if target.positive is not None:
        caption = sentences(
            caption,
            say(
                "'{positive}' is predicted from a chance of {share}.",
                positive=target.positive,
                share=percent(target.threshold),
            ),
        )
    caption = sentences(caption, describe_cut(len(kept), len(counts), "classes"))
    rows: list[list[Entry]] = []
    others = [say("(others)")] * (len(kept) < len(counts))
    for name, actual in zip(names, kept, strict=True):
        shares = counts[actual] / (counts[actual].sum() or 1)
        cells = [
            Shaded(number(counts[actual, said]), shares[said], "blue" if said == actual else "red")
            for said in kept
        ]
        if others:
            rest = np.delete(counts[actual], kept).sum()
            cells.append(Shaded(number(rest), np.delete(shares, kept).sum(), "red"))
        rows.append([name, *cells])
    style = "matrix" + " half" * (len(kept) <= _HALF_WIDTH)
    header = [say("Actual\xa0↓ Predicted\xa0→"), *names, *others]
    return TableCard(say("The confusion matrix"), header, rows, caption, style)


def _curve_charts(curves: dict[str, Curve], classes: int, rows: int) -> list[Chart]:
    several = classes > 2

    def chart(title: str, x: str, y: str, caption: str) -> Chart:
        caption = sentences(
            caption, say("Each class is set against all the others.") if several else ""
        )
        caption = sentences(
            caption, describe_cut(len(curves), classes, "classes") if several else ""
        )
        return Chart(title, Axis(x, _UNIT, "percent"), Axis(y, _UNIT, "percent"), caption)

    of = say("the class") if several else f"'{next(iter(curves))}'"
    thinned = any(len(curve.log_odds) > _POINTS for curve in curves.values())
    remark = (
        say("Every row counts, and about {count} thresholds are drawn.", count=_POINTS)
        if thinned
        else ""
    )
    roc = chart(
        say("Finds against false alarms (ROC)"),
        say("other rows flagged by mistake"),
        say("rows of {label} found", label=of),
        sentences(
            say(
                "A lower threshold finds more and raises more false alarms. The top left "
                "corner is perfect, and the dashed line is luck."
            ),
            remark,
        ),
    )
    precision = chart(
        say("Precision against recall"),
        say("rows of {label} found (recall)", label=of),
        say("flagged rows that are right (precision)"),
        sentences(
            say("The top right corner is perfect. For a rare class this says more than the ROC."),
            remark,
        ),
    )
    bins = int(np.clip(rows // _ROWS_PER_BIN, 3, _BINS))
    honest = chart(
        say("Can the probabilities be trusted? (calibration)"),
        say("predicted chance of {label}", label=of),
        say("how often it was so"),
        say(
            "Rows are sorted by their predicted chance into up to {bins} bins of equal size. Near "
            "the dashed line, a chance of 70% comes true 70% of the time.",
            bins=bins,
        ),
    )
    for diagonal in (roc, honest):
        diagonal.line([0, 1], [0, 1], "grey dashed")
    binned = {name: calibration(curve, bins) for name, curve in curves.items()}
    for colour, (name, curve) in zip(COLOURS, curves.items(), strict=False):
        label, kept = name * several, _thinned(curve)
        roc.line(np.r_[0, curve.false_alarms[kept]], np.r_[0, curve.recall[kept]], colour, label)
        exact = curve.precision[kept]
        precision.line(np.r_[0, curve.recall[kept]], np.r_[exact[0], exact], colour, label)
        if not several:
            precision.level(exact[-1], name=say("luck"))
        honest.line(*binned[name], f"{colour} thin", label)
        honest.dots(*binned[name], colour)
    # Rare classes never get a high chance, so close in on the corner.
    reach = span(0, *binned.values())
    honest.x, honest.y = replace(honest.x, limits=reach), replace(honest.y, limits=reach)
    return [roc, precision, honest]


def _thinned(curve: Curve) -> Array:
    """Positions that are evenly spaced along the ROC curve."""
    travelled = curve.recall + curve.false_alarms
    if len(travelled) <= _POINTS:
        return np.arange(len(travelled))
    return np.unique(np.searchsorted(travelled, np.linspace(0, travelled[-1], _POINTS)))


def calibration(curve: Curve, bins: int) -> tuple[Array, Array]:
    """The mean predicted chance, and the share of positives, in bins of equal weight."""
    weight = curve.positive + curve.negative
    place = ((weight.cumsum() - weight / 2) / weight.sum() * bins).astype(int)
    total, predicted, seen = (
        np.bincount(place, values)
        for values in (weight, weight * sigmoid(curve.log_odds), curve.positive)
    )
    filled = total > 0
    return predicted[filled] / total[filled], seen[filled] / total[filled]


def _by_class(target: Target, held: HeldOut, labels: Array) -> TableCard:
    counts = held.confusion
    with np.errstate(invalid="ignore"):
        recall, precision = (counts.diagonal() / counts.sum(axis=axis) for axis in (1, 0))
    rows = [
        [
            target.modelled[label],
            number(counts[label].sum()),
            percent(recall[label]),
            percent(precision[label]),
            number(held.curves[label].auc if held.curves[label].defined else None, 3),
        ]
        for label in labels
    ]
    caption = sentences(
        say(
            "Recall is the share of a class that is found. Precision is how often predicting "
            "it is right."
        ),
        describe_cut(len(rows), len(counts), "classes"),
    )
    style = "half" if len(rows) <= _MOST_CONFUSED else "folded"
    header = [say("Class"), say("Rows"), say("Recall"), say("Precision"), "AUC"]
    return TableCard(say("Class by class"), header, rows, caption, style)
