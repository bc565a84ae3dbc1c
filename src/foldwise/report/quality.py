"""How the model did on rows that it never saw, and which rows shaped it most."""

from collections.abc import Iterator, Mapping

import numpy as np

from foldwise.formatting import between, number
from foldwise.metrics.scores import Score, score_names
from foldwise.model.prediction import back_transform
from foldwise.model.schema import ModelData
from foldwise.numerics.logits import sigmoid
from foldwise.report.blocks import Block, Cell, Section, Table, Text, bars, percent
from foldwise.report.classes import class_blocks
from foldwise.report.residuals import residual_charts
from foldwise.report.wording import held_out, held_out_count, held_out_rows, shown_baseline
from foldwise.workflow.findings import Diagnostics, Findings

_MEANINGS = {
    "rmse": "the typical error, with large ones counting more",
    "mae": "the average size of an error",
    "r2": "the share of the variation explained; 1 is perfect",
    "loss": "how wrong the probabilities are; 0 is perfect",
    "auc": "how well rows are ranked; 0.5 is luck, 1 is perfect",
    "accuracy": "the share of rows given the right class",
    "precision": "the share of positive predictions that are right",
    "recall": "the share of positive rows that are found",
    "pr_auc": "precision, averaged over all thresholds",
    "brier": "the squared error of the probabilities; 0 is perfect",
}


def quality_section(found: Findings) -> Section:
    return Section("quality", "How well it predicts", list(_blocks(found)))


def _blocks(found: Findings) -> Iterator[Block]:
    held, model, target = held_out(found), found.model, found.model.target
    if held is None:
        remedy = "with the report switched on" if found.cv else "with folds or test rows"
        yield Text(f"There are no predictions for held-out rows. To see them, fit {remedy}.")
    else:
        by = "step 2's model" if found.test else "the models of step 1"
        baseline = "each class's share of" if target.classes else "the average of"
        yield Text(
            f"These scores and charts use {held_out_rows(found)}, predicted by {by} without having "
            f"seen them. The baseline ignores every column and predicts {baseline} the training "
            "rows."
        )
        if held.original_scores:
            yield _scores(model, held.original_scores, f"Scores for {target.column}")
        yield _scores(model, held.scores, "Scores" + f" for {target.name}" * bool(target.transform))
        if target.classes:
            yield from class_blocks(target, held)
        else:
            yield from residual_charts(target, held, held_out_count(found))
    if found.diagnostics is not None and found.diagnostics.influence:
        yield _influence(model, found.diagnostics)
    elif found.diagnostics is not None:
        yield Text("Influential rows are not sought in a model that is very large, or empty.")


def _scores(model: ModelData, scores: Mapping[str, Score], title: str) -> Table:
    names = {key: name for key, name in score_names(model.task).items() if key in scores}
    rows = []
    for key, name in names.items():
        score = scores[key]
        interval, baseline = between(score.lower, score.upper), shown_baseline(key, score)
        rows.append([name, number(score.value, 3), interval, number(baseline, 3)])
    caption = " ".join(f"{name} is {_MEANINGS[key]}." for key, name in names.items())
    return Table(title, ["Score", "Model", "95% interval", "Baseline"], rows, caption, "half")


def _influence(model: ModelData, extra: Diagnostics) -> Table:
    target, influence = model.target, extra.influence
    actual, margin = np.array([(row.actual, row.margin) for row in influence]).T
    columns: dict[str, list[Cell]] = {"Row": [f"{row.row + 1:,}" for row in influence]}
    if target.classes:
        columns["Actual"] = [target.modelled[int(label)] for label in actual]
        if target.positive is not None:
            columns[f"Chance of '{target.positive}'"] = list(map(percent, sigmoid(margin)))
    else:
        columns["Actual"] = list(map(number, back_transform(target, actual, mean=False)))
        columns["Predicted"] = list(map(number, back_transform(target, margin)))
    columns["Leverage"] = [number(row.leverage, 2) for row in influence]
    columns["Cook's distance"] = [number(row.cook_distance, 2) for row in influence]
    columns[""] = bars([row.cook_distance for row in influence])
    caption = (
        "Leaving out one of these would change the saved model most, so check them for mistakes. A "
        "Cook's distance near 1 is large. Leverage says how unusual a row's columns are. Row 1 is "
        "the first row of data."
    )
    if extra.influence_rows:
        caption += f" Only a sample of about {extra.influence_rows:,} rows was searched."
    rows = list(zip(*columns.values(), strict=True))
    return Table("The most influential rows", list(columns), rows, caption, "half")
