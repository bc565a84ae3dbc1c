"""Part 5: under- and overfitting, and the four steps fold by fold."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from foldwise.api import Result, fit
from foldwise.lab.controls import Control, Part, Readout, data_chart, denoised, short
from foldwise.lab.examples import Example, wave
from foldwise.messages import say, say_counted, sentences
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
_CLOSE = 1.1  # a learned curve with more than this times the best degree's error needs explaining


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
        return self.error_text(model.score(self.table.filter(rows))["rmse"].value)

    def error_text(self, rmse: float) -> str:
        return short(float(denoised(rmse, self.y.std())))

    def beyond(self) -> Array:
        """The validation rows that lie outside the range that their fold learned from."""
        outside = np.zeros(len(self.x), bool)
        for fold in self.result.splits.validated:
            known = self.x[~self.tested & (self.part != fold)]
            outside |= (self.part == fold) & ((self.x < known.min()) | (self.x > known.max()))
        return outside

    def held_out_rmse(self, result: Result, rows: Array) -> float:
        return _size((result.held_out_predictions()["prediction"].to_numpy() - self.y)[rows])


def _size(errors: Array) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def _can_overfit(example: Example) -> bool:
    """Whether every fold is sure to have enough rows, and values of x, for a curve."""
    commonest = max(np.unique(v, return_counts=True)[1].max() for v in (example.x, example.y))
    return len(example.y) >= _FEWEST_ROWS and bool(commonest < len(example.y) / 2)


def overfitting_part(own: Example | None) -> Part:
    example = own if own and _can_overfit(own) else wave()
    # A fold's curve is drawn over every row's x, which may lie far from those that it learned on.
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        part = _degrees(_Polynomials(example))
    if own and example is not own:
        part["source"] = say(
            "{source}. With your columns, this part needs {rows} rows, and no value that fills "
            "half of them.",
            source=example.source,
            rows=_FEWEST_ROWS,
        )
    return part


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
        values[say("on validation rows")] = unseen = study.error_text(row.loss**0.5)
        remark = ""
        if row.loss**0.5 > top:
            remark = say("The validation error is above the top of its chart.")
        elif unseen == "0":
            remark = say("This degree fits every row exactly, so there is no noise to chase.")
        readouts.append(Readout(when, values, remark))
    return {
        "source": example.source,
        "slider": Control(
            "degree", say("Degree"), [str(row.candidate.degree) for row in result.cv]
        ),
        "readouts": readouts,
        "charts": [curve, losses],
        "chosen": result.chosen.degree,
        "best": study.error_text(min(row.loss for row in result.cv) ** 0.5),
        "learned": learned,
        "walk": _walk(study),
    }


def _add_learned_curve(study: _Polynomials, curve: Chart, losses: Chart) -> dict[str, str]:
    """Draw foldwise's own curve beside the polynomials. Returns what to say of it."""
    training, model = ~study.tested, study.model(~study.tested, formula=_LEARNED)
    validated = _validate(study.table, formula=_LEARNED, no_report=True)
    unseen = study.held_out_rmse(validated, training)
    study.draw(curve, model, "green", say("learned curve"))
    losses.level(unseen, "green", say("learned curve, on validation rows"))
    if not 0 < (scale := losses.y.scale([])).share(unseen) < 1:
        losses.y = replace(losses.y, limits=span([scale.low, scale.high, unseen]))
    return {
        "own": study.rmse(model, training),
        "unseen": study.error_text(unseen),
        "gap": sentences(_explain_gap(study, validated), _add_truth(study, curve, model)),
    }


def _explain_gap(study: _Polynomials, learned: Result) -> str:
    """Why the learned curve lost to the best degree, if it clearly did."""

    def errors(rows: Array) -> Array:
        both = [study.held_out_rmse(result, rows) for result in (learned, study.result)]
        return denoised(both, study.y.std())

    training, beyond = ~study.tested, study.beyond()
    (curve, best), (inner_curve, inner_best) = errors(training), errors(training & ~beyond)
    if curve <= _CLOSE * best:
        return ""
    why = say(
        "Why does the degree win here? A polynomial has the edge where the pattern is close to "
        "one, and the best of several tries on just {rows} rows owes something to luck.",
        rows=training.sum(),
    )
    ends = say_counted(
        "Also, {count} validation row lay beyond the range that its fold learned from, where the "
        "curve can only guess. Without it, the curve has {curve} and the degree {best}.",
        "Also, {count} validation rows lay beyond the range that their fold learned from, where "
        "the curve can only guess. Without them, the curve has {curve} and the degree {best}.",
        beyond.sum(),
        curve=short(inner_curve),
        best=short(inner_best),
    )
    return sentences(why, ends if _CLOSE * inner_curve * best < curve * inner_best else "")


def _add_truth(study: _Polynomials, curve: Chart, learned: Model) -> str:
    if study.example.truth is None:
        return ""
    truth, grid = study.example.truth(study.grid), pl.DataFrame({"x": study.grid})
    curve.line(study.grid, truth, "grey dashed", say("true wave"))
    degree = study.result.chosen.degree
    best = study.model(~study.tested, degree=degree)
    return say(
        "These rows are synthetic, so we can also measure against the true wave, with no noise: "
        "the curve’s RMSE is {curve}, and that of degree {degree} is {best}.",
        curve=short(_size(learned.predict(grid) - truth)),
        degree=degree,
        best=short(_size(best.predict(grid) - truth)),
    )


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
