"""How the model did on rows that it never saw, and which rows shaped it most."""

from collections.abc import Iterator

import numpy as np

from foldwise.formatting import number, percent
from foldwise.messages import say, sentences, worded
from foldwise.model.prediction import back_transform
from foldwise.model.schema import ModelData
from foldwise.numerics.logits import sigmoid
from foldwise.report.drawing.elements import Element, Entry, Prose, TableCard, bars
from foldwise.report.sections.class_charts import class_charts
from foldwise.report.sections.error_charts import error_charts
from foldwise.report.sections.rate_charts import rate_charts
from foldwise.views.captions import describe_overdispersion
from foldwise.views.review_tables import lift_cells
from foldwise.views.score_lines import Scores, score_lines, score_meanings
from foldwise.views.target_words import TargetWords
from foldwise.views.unseen_rows import (
    held_out,
    held_out_count,
    held_out_rows,
    missing_intervals,
    score_tables,
)
from foldwise.workflow.findings import Diagnostics, Findings


def elements(found: Findings) -> Iterator[Element]:
    held, model, target = held_out(found), found.model, found.model.target
    if held is None:
        split = found.splits.validated or found.rows["test"]
        remedy = (
            say("The notes say why.") if split else say("To see them, fit with folds or test rows.")
        )
        yield Prose(sentences(say("There are no predictions for held-out rows."), remedy))
    else:
        rows_used, baseline = held_out_rows(found), TargetWords(model).baseline
        source = say(
            "These scores and charts use {rows}, predicted by the models of step 1 without having "
            "seen them.",
            rows=rows_used,
        )
        if found.test:
            source = say(
                "These scores and charts use {rows}, predicted by step 2's model without having "
                "seen them.",
                rows=rows_used,
            )
        ignored = say(
            "The baseline ignores every column and predicts {baseline}.", baseline=baseline
        )
        if model.offsets:
            ignored = say(
                "The baseline ignores every other column and predicts {baseline}.",
                baseline=baseline,
            )
        yield Prose(sentences(source, ignored))
        if reason := missing_intervals(found):
            yield Prose(reason)
        for scale, scores, beside in score_tables(found):
            yield _scores(
                model,
                scores,
                beside,
                say("Scores for {scale}", scale=scale) if scale else say("Scores"),
            )
        if held.lift:
            header, rows, caption = lift_cells(model, held.lift)
            style = "folded" if target.classes[2:] else "half"  # ten rows for each class
            yield TableCard(
                say("Lift by tenth"), [worded(h).capitalize() for h in header], rows, caption, style
            )
        if target.classes:
            yield from class_charts(target, held)
        elif model.family.has_deviance:
            yield from rate_charts(model, held, held_out_count(found))
        else:
            yield from error_charts(model, held, held_out_count(found))
    if overdispersion := describe_overdispersion(model):
        yield Prose(overdispersion)
    if found.diagnostics is not None and found.diagnostics.influence:
        yield _influence(model, found.diagnostics)
    elif found.diagnostics is not None and model.learned_penalties:
        yield Prose(say("Influential rows are not sought in a model with learned shapes."))
    elif found.diagnostics is not None and model.family.is_learned:
        yield Prose(say("Influential rows are not sought in this kind of model."))
    elif found.diagnostics is not None:
        yield Prose(say("Influential rows are not sought in a model that is very large, or empty."))


def _scores(model: ModelData, scores: Scores, beside: Scores | None, title: str) -> TableCard:
    rows = list(score_lines(model, scores, beside, rounded=True))
    header, caption = (
        [say("Score"), say("Model"), say("95% interval"), say("Baseline")],
        score_meanings(model, scores),
    )
    if beside:
        header.append(say("Folds"))
        caption = sentences(
            caption, say("The last column has the same scores from the validation rows of step 1.")
        )
    return TableCard(title, header, rows, caption, "half")


def _influence(model: ModelData, extra: Diagnostics) -> TableCard:
    target, influence = model.target, extra.influence
    actual, margin = np.array([(row.actual, row.margin) for row in influence]).T
    columns: dict[str, list[Entry]] = {say("Row"): [f"{row.row + 1:,}" for row in influence]}
    if target.classes:
        columns[say("Actual")] = [target.modelled[int(label)] for label in actual]
        if target.positive is not None:
            chances = sigmoid(model.family.natural(margin))
            columns[say("Chance of '{positive}'", positive=target.positive)] = list(
                map(percent, chances)
            )
    elif model.family.has_deviance:
        show = percent if TargetWords(model).is_share else number
        columns[say("Actual")] = list(map(show, actual))
        columns[say("Predicted")] = list(map(show, model.family.mean(margin)))
    else:
        columns[say("Actual")] = list(map(number, back_transform(target, actual, mean=False)))
        columns[say("Predicted")] = list(
            map(number, back_transform(target, model.family.mean(margin)))
        )
    columns[say("Leverage")] = [number(row.leverage, 2) for row in influence]
    columns[say("Cook's distance")] = [number(row.cook_distance, 2) for row in influence]
    columns[""] = bars([row.cook_distance for row in influence])
    caption = say(
        "Leaving out one of these would change the saved model most, so check them for mistakes. A "
        "Cook's distance near 1 is large. Leverage says how unusual a row's columns are. Row 1 is "
        "the first row of data."
    )
    if target.classes[2:]:
        caption = sentences(caption, say("Leverage adds up over the classes, so it can pass 1."))
    if extra.influence_rows:
        caption = sentences(
            caption,
            say(
                "Only a sample of about {influence_rows:,} rows was searched.",
                influence_rows=extra.influence_rows,
            ),
        )
    rows = list(zip(*columns.values(), strict=True))
    return TableCard(say("The most influential rows"), list(columns), rows, caption, "half")
