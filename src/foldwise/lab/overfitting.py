"""Part 5: under- and overfitting, and the four steps fold by fold."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from foldwise.api import fit
from foldwise.lab.controls import Control, Part, Readout, data_chart, short
from foldwise.lab.examples import Example
from foldwise.messages import say, say_counted
from foldwise.model.model import DataWarning, Model
from foldwise.numerics.arrays import Array
from foldwise.report.drawing.axes import span
from foldwise.report.drawing.charts import Chart
from foldwise.report.sections.flexibility import degree_chart
from foldwise.views.step_summaries import step_summaries

_FEWEST_ROWS, _HIGHEST_DEGREE = 20, 10
_fit = partial(fit, formula="y ~ x", task="linear", alpha=0)
# One deal, so that every degree, the learned curve and the diagram have the same folds.
_validate = partial(_fit, folds=5, repeats=1, test_size=0.2)
_LEARNED = "y ~ s(x)"


class _Polynomials:
    """The four steps on one column, and the models that they make along the way."""

    def __init__(self, example: Example) -> None:
        self.example, self.x, self.y = example, example.x[:, 0], example.y
        self.grid = np.linspace(self.x.min(), self.x.max(), 120)
        self.table = pl.DataFrame({"x": self.x, "y": self.y})
        degrees = range(1, min(_HIGHEST_DEGREE, len(np.unique(self.x)) - 1) + 1)
        self.result = _validate(self.table, degree=list(degrees))
        self.part = self.result.splits.table()["part"].to_numpy()
        self.tested = self.part == self.result.splits.parts[-1]

    def model(self, rows: Array, **form: Any) -> Model:
        return _fit(self.table.filter(rows), **form, folds=0, test_size=0, no_report=True).model

    def draw(self, chart: Chart, model: Model, style: str = "ink", name: str = "") -> None:
        chart.line(self.grid, model.predict(pl.DataFrame({"x": self.grid})), style, name)

    def rmse(self, model: Model, rows: Array) -> str:
        return short(model.score(self.table.filter(rows))["rmse"].value)


def can_overfit(example: Example) -> bool:
    """Whether every fold is sure to have enough rows, and values of x, for a curve."""
    commonest = max(np.unique(v, return_counts=True)[1].max() for v in (example.x, example.y))
    return len(example.y) >= _FEWEST_ROWS and bool(commonest < len(example.y) / 2)


def overfitting_part(example: Example) -> Part:
    # A fold's curve is drawn over every row's x, which may lie far from those that it learned on.
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        return _degrees(_Polynomials(example))


def _degrees(study: _Polynomials) -> Part:
    example = study.example
    result, training = study.result, ~study.tested
    curve, losses = data_chart(say("The curve"), example), degree_chart(result)
    curve.dots(study.x[training], study.y[training], "blue faint", say("training rows"))
    learned = _add_learned_curve(study, curve, losses)
    top, readouts = losses.y.scale([]).high, []
    for position, row in enumerate(result.cv):
        when, degree = f"degree={position}", row.candidate.degree
        model = study.model(training, degree=degree)
        with curve.frame(when), losses.frame(when):
            study.draw(curve, model, name=say("this degree"))
            losses.upright(degree, "purple", say("this degree"))
        values = {say("RMSE on its own rows"): study.rmse(model, training)}
        values[say("on validation rows")] = short(row.loss**0.5)
        remark = (
            say("The validation error is above the top of its chart.")
            if row.loss**0.5 > top
            else ""
        )
        readouts.append(Readout(when, values, remark))
    return {
        "source": example.source,
        "slider": Control(
            "degree", say("Degree"), [str(row.candidate.degree) for row in result.cv]
        ),
        "readouts": readouts,
        "charts": [curve, losses],
        "chosen": result.chosen.degree,
        "best": short(min(row.loss for row in result.cv) ** 0.5),
        "learned": learned,
        "walk": _walk(study),
    }


def _add_learned_curve(study: _Polynomials, curve: Chart, losses: Chart) -> dict[str, str]:
    """Draw foldwise's own curve beside the polynomials. Returns its two errors."""
    training, model = ~study.tested, study.model(~study.tested, formula=_LEARNED)
    validation = _validate(study.table, formula=_LEARNED, no_report=True).validation
    assert validation is not None
    unseen = validation.scores["rmse"].value
    study.draw(curve, model, "green", say("learned curve"))
    losses.level(unseen, "green", say("learned curve, on validation rows"))
    if not 0 < (scale := losses.y.scale([])).share(unseen) < 1:
        losses.y = replace(losses.y, limits=span([scale.low, scale.high, unseen]))
    return {"own": study.rmse(model, training), "unseen": short(unseen)}


def _walk(study: _Polynomials) -> Part:
    result, training, nobody = study.result, ~study.tested, np.zeros(len(study.y), bool)
    folds = range(1, len(result.splits.validated) + 1)
    stages = {
        say("1: fold {fold}", fold=fold): (
            training & (study.part != fold),
            study.part == fold,
            "orange",
        )
        for fold in result.splits.validated
    }
    stages[say("2: retrain")] = training, nobody, ""
    stages[say("3: test")] = training, study.tested, "green"
    stages[say("4: every row")] = ~nobody, nobody, ""
    chart = data_chart(
        say("Degree {degree}, stage by stage", degree=result.chosen.degree), study.example
    )
    readouts = []
    for position, (learned, scored, colour) in enumerate(stages.values()):
        when, model = f"stage={position}", study.model(learned, degree=result.chosen.degree)
        values = {say("rows learned from"): str(learned.sum())}
        values[say("RMSE on them")] = study.rmse(model, learned)
        with chart.frame(when):
            chart.dots(study.x[learned], study.y[learned], "blue faint", say("learned from"))
            study.draw(chart, model)
            if scored.any():
                x, y = study.x[scored], study.y[scored]
                chart.sticks(x, y, model.predict(study.table.filter(scored)), f"{colour} thin")
                chart.dots(
                    x, y, colour, say("tested on") if colour == "green" else say("validated on")
                )
                values[
                    say_counted("on {count} unseen row", "on {count} unseen rows", scored.sum())
                ] = study.rmse(model, scored)
        readouts.append(Readout(when, values))
    return {
        "slider": Control("stage", say("Step"), list(stages)),
        "readouts": readouts,
        "chart": chart,
        "steps": list(step_summaries(result)),
        "marks": [*((1, fold) for fold in folds), (2, 1), (3, 1), (4, 1)],  # the step, its strip
    }
