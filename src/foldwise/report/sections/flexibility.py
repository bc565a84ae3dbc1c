"""How the penalty and the degree were chosen, and whether more rows would help."""

from collections.abc import Iterator, Sequence

import numpy as np

from foldwise.columns.inputs import LabelInput
from foldwise.formatting import number
from foldwise.messages import say, sentences
from foldwise.model.phrases import describe_candidate
from foldwise.numerics.arrays import Array
from foldwise.report.drawing.axes import Axis, span
from foldwise.report.drawing.charts import COLOURS, Chart
from foldwise.report.drawing.elements import Element, Prose, TableCard
from foldwise.report.sections.learning_curve import learning_chart
from foldwise.views.captions import describe_cut
from foldwise.views.step_summaries import compare_shapes
from foldwise.views.target_words import TargetWords
from foldwise.workflow.findings import Diagnostics, Findings

_MOST_CANDIDATES, _MOST_PATHS, _MANY_FOLDS = 100, 60, 20


def elements(found: Findings) -> Iterator[Element]:
    if not found.cv:
        if found.splits.validated:
            yield Prose(sentences(say("Cross-validation gave no score."), found.verdict.message))
        else:
            yield Prose(sentences(say("Cross-validation was skipped."), found.verdict.message))
        return
    yield Prose(
        say(
            "A model that is too simple underfits: it misses the pattern, and does badly "
            "everywhere. One that is too flexible overfits: it learns the noise of its own rows, "
            "and does badly on new ones. A penalty makes a model simpler by pulling its "
            "coefficients towards zero."
        )
    )
    if found.shapes is not None:
        yield Prose(compare_shapes(found).full)
    yield Prose(found.verdict.message)
    if found.model.learned_penalties:
        yield Prose(
            say(
                "What follows describes the straight model, which lost and was not saved. To keep "
                "it instead, fit with --shapes none."
            ),
            say("The straight model"),
        )
    chosen, extra = found.chosen, found.diagnostics
    alike = [
        position
        for position, row in enumerate(found.cv)
        if (row.candidate.degree, row.candidate.l1_ratio) == (chosen.degree, chosen.l1_ratio)
    ]
    alike.sort(key=lambda position: found.cv[position].candidate.alpha)
    if len(alike) > 1:
        axis, x = _penalty_axis(np.array([found.cv[i].candidate.alpha for i in alike]))
        sides = say("← may overfit"), say("underfits →")
        yield _loss_chart(found, say("Loss against the penalty"), axis, x, alike, sides)
    if len({row.candidate.degree for row in found.cv}) > 1:
        yield degree_chart(found)
    if extra is not None and len(extra.learning_curve) > 1:
        yield learning_chart(found, extra)
    if any(isinstance(entry, LabelInput) for entry in found.model.inputs):
        # With no penalty, levels are measured against a baseline, which would look like a jump.
        alike = [position for position in alike if found.cv[position].candidate.alpha]
    if extra is not None and len(alike) > 1 and extra.path_terms:
        yield _path_chart(found, extra, alike)
    if extra is not None and len(extra.learning_curve) < 2:
        yield Prose(say("There is no learning curve: it needs more folds or rows, or fewer terms."))
    yield _candidates(found)


def _penalty_axis(alphas: Array) -> tuple[Axis, Array]:
    """A logarithmic axis for rising alphas, with a place of its own on the left for 0."""
    x = np.log10(alphas[alphas > 0])
    ticks = list(Axis("", style="power").scale([x]).ticks)
    if len(ticks) < 2:
        ticks = [(end, number(10**end, 2)) for end in {x[0], x[-1]}]
    if not alphas[0]:
        x = np.r_[x[0] - (np.ptp(x) or 1) / 6, x]
        ticks.append((x[0], "0"))
    return Axis(say("penalty (alpha)"), ticks=ticks), x


def degree_chart(found: Findings) -> Chart:
    best: dict[int, int] = {}
    for position in _preferred_first(found):
        best.setdefault(found.cv[position].candidate.degree, position)
    degrees = sorted(best)
    axis, sides = (
        Axis(say("polynomial degree"), style="whole"),
        (say("← underfits"), say("may overfit →")),
    )
    positions = [best[degree] for degree in degrees]
    chart = _loss_chart(
        found, say("Loss against the degree"), axis, np.array(degrees), positions, sides
    )
    chart.caption = sentences(
        chart.caption,
        say("Each degree has its best penalty.") if len(found.cv) > len(degrees) else "",
    )
    return chart


def _preferred_first(found: Findings) -> list[int]:
    cv = found.cv
    return sorted(range(len(cv)), key=lambda i: (cv[i].candidate != found.chosen, cv[i].loss))


def _loss_chart(
    found: Findings,
    title: str,
    axis: Axis,
    x: Array,
    positions: Sequence[int],
    sides: tuple[str, str],
) -> Chart:
    words, extra = TargetWords(found.model), found.diagnostics
    rows = [found.cv[i] for i in positions]
    losses = words.shown_loss([row.loss for row in rows])
    folds = words.shown_loss([row.fold_losses for row in rows])
    many = folds.shape[1] > _MANY_FOLDS
    low, high = np.quantile(folds, [0.25, 0.75] if many else [0, 1], axis=1)
    own = words.shown_loss([extra.training_losses[i] for i in positions] if extra else [])
    baseline = float(words.shown_loss(found.cv_baseline or 0))
    # A wild candidate would flatten the part that matters.
    ceiling = 1.5 * max(baseline, losses.min())
    limits = span(np.r_[losses, low, high, own, baseline].clip(max=ceiling))
    chart = Chart(
        title,
        axis,
        Axis(say("{loss_in_full} (lower is better)", loss_in_full=words.loss_in_full), limits),
        sides=sides,
    )
    chart.caption = (
        say("The band holds the middle half of the folds.")
        if many
        else say("The band holds every fold.")
    )
    if extra and extra.curve_rows:
        chart.caption = sentences(
            chart.caption,
            say(
                "The training loss is measured on a sample of about {count:,} rows.",
                count=extra.curve_rows,
            ),
        )
    chart.band(x, low, high, "orange")
    chart.level(baseline, name=say("baseline"))
    if extra:
        chart.line(x, own, "blue", say("training rows"))
    chart.line(x, losses, "orange", say("validation rows"))
    chosen = [row.candidate for row in rows].index(found.chosen)
    chart.upright(x[chosen], "ink thin dashed")
    chart.dots(x[chosen], losses[chosen], "ink large", _chosen_label(found))
    return chart


def _chosen_label(found: Findings) -> str:
    return say("best straight") if found.model.learned_penalties else say("chosen")


def _path_chart(found: Findings, extra: Diagnostics, positions: list[int]) -> Chart:
    candidates = [found.cv[i].candidate for i in positions]
    axis, x = _penalty_axis(np.array([candidate.alpha for candidate in candidates]))
    paths = extra.path[positions].reshape(len(positions), -1)
    is_drawn, classes = found.chosen in candidates, found.model.target.classes
    chosen = candidates.index(found.chosen) if is_drawn else 0
    order = np.lexsort((-np.abs(paths).max(axis=0), -np.abs(paths[chosen])))
    order = order[paths[:, order].any(axis=0)]
    chart = Chart(
        say("The coefficient path"),
        axis,
        Axis(say("coefficient, on the comparable scale")),
        sentences(
            say(
                "A stronger penalty pulls the coefficients towards zero. Each line is a term, "
                "averaged over folds."
            ),
            say("The {count} largest are drawn.", count=_MOST_PATHS)
            if len(order) > _MOST_PATHS
            else "",
        ),
    )
    for line in order[len(COLOURS) : _MOST_PATHS]:
        chart.line(x, paths[:, line], "grey thin faint")
    for colour, line in zip(COLOURS, order, strict=False):
        margin, term = divmod(int(line), len(extra.path_terms))
        of_class = f" ({classes[margin + 1]})" if len(classes) > 2 else ""
        chart.line(x, paths[:, line], colour, extra.path_terms[term] + of_class)
    if is_drawn:
        chart.upright(x[chosen], "ink thin dashed", _chosen_label(found))
    return chart


def _candidates(found: Findings) -> TableCard:
    words, rows = TargetWords(found.model), []
    for row in (found.cv[i] for i in _preferred_first(found)[:_MOST_CANDIDATES]):
        losses = words.shown_loss([row.loss, min(row.fold_losses), max(row.fold_losses)])
        name = describe_candidate(row.candidate)
        if row.candidate == found.chosen:
            name = say("{name} ({mark})", name=name, mark=_chosen_label(found))
        rows.append([name, *map(number, losses)])
    header = [
        say("Candidate"),
        say("Validation {loss_in_full}", loss_in_full=words.loss_in_full),
        say("Best fold"),
        say("Worst fold"),
    ]
    caption = describe_cut(len(rows), len(found.cv), "best")
    title = say("The candidates") if found.shapes is None else say("The straight candidates")
    return TableCard(title, header, rows, caption, "folded")
