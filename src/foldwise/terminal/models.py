"""A saved model and its scores, on one screen."""

from collections.abc import Iterable, Iterator, Mapping

import polars as pl
from rich.console import Group, RenderableType

from foldwise.formatting import between, number, odds_ratio, p_value
from foldwise.metrics.scores import Score, score_names
from foldwise.model.coefficients import baseline_levels, coefficient_table
from foldwise.model.phrases import describe_candidate, describe_errors, title
from foldwise.model.schema import Caution, ModelData
from foldwise.notes import Note, counted, listed
from foldwise.terminal.output import grid, paragraph, text

_STATISTICS = {
    "r2": "R²",
    "adjusted_r2": "adjusted R²",
    "pseudo_r2": "McFadden's R²",
    "log_likelihood": "log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "f": "F",
    "likelihood_ratio": "likelihood ratio",
    "wald": "Wald χ²",
}


def scores_table(
    model: ModelData, scores: Mapping[str, Score], heading: str = ""
) -> RenderableType:
    rows = [
        [name, number(score.value), between(score.lower, score.upper), number(score.baseline)]
        for key, name in score_names(model.task).items()
        if (score := scores.get(key))
    ]
    return grid(rows, [heading, "score", "95% interval", "baseline"], numeric=True)


def coefficients_section(model: ModelData, most: int | None) -> Iterator[RenderableType]:
    table, target, method = coefficient_table(model), model.target, model.inference.method
    unit = f"in the units of {target.name}" if not target.classes else "in log odds"
    against = f" against '{target.classes[0]}'" if model.margins > 1 else ""
    yield text(f"\nCoefficients of the saved model, {unit}{against}", "bold")
    shown = table
    if most is not None and len(table) > most:
        effect = table["standardised"].abs() * pl.Series(
            [t.spread for t in model.terms] * model.margins
        )
        size = pl.when(term="Intercept").then(float("inf")).otherwise(effect).fill_null(0)
        shown = table.filter(size.rank("ordinal", descending=True) <= most // 2, size > 0)
    columns = {
        "term": [
            " ".join(filter(None, [row.get("class"), row["term"]])) for row in shown.to_dicts()
        ]
    }
    columns["coefficient"] = list(map(number, shown["coefficient"]))
    if method != "none":
        columns["std. error"] = [number(value, 3) for value in shown["std_error"]]
        columns["95% interval"] = [
            between(low, high) for low, high in shown.select("lower", "upper").rows()
        ]
    if method not in ("none", "posterior"):
        columns["p"] = list(map(p_value, shown["p_value"]))
    if target.classes:
        columns["odds ratio"] = [
            "" if term == "Intercept" else odds_ratio(ratio)
            for term, ratio in shown.select("term", "odds_ratio").rows()
        ]
    yield grid(zip(*columns.values(), strict=True), list(columns), numeric=True)
    remarks = []
    if len(shown) < len(table):
        zeros = (table["coefficient"] == 0).sum()
        remarks.append(
            f"These are the {len(shown)} that matter most of {len(table):,}"
            f"{f' ({zeros:,} are exactly 0)' * bool(zeros)}; `foldwise show` lists them all."
        )
    if baselines := [f"{name}[{level}]" for name, level in baseline_levels(model).items()]:
        remarks.append(f"Levels are measured against {listed(baselines)}.")
    yield paragraph(" ".join([*remarks, describe_errors(model)]), "dim")
    if not model.chosen.alpha or most is None:
        yield paragraph(_statistics(model.inference.statistics), "dim")


def _statistics(statistics: Mapping[str, float]) -> str:
    parts = [
        f"{name} {number(statistics[key])}"
        for key, name in _STATISTICS.items()
        if key in statistics
    ]
    test = f" (p {p_value(statistics['test_p_value'])})" if "test_p_value" in statistics else ""
    return f"On its own rows: {', '.join(parts)}{test}."


def notes_section(notes: Iterable[Note | Caution]) -> Iterator[RenderableType]:
    if rows := [[note.code.replace("_", " "), note.message] for note in notes]:
        yield text("\nNotes", "bold")
        yield grid(rows)


def model_screen(model: ModelData) -> RenderableType:
    needed = dict.fromkeys(entry.column for entry in model.inputs)
    parts: list[RenderableType] = [
        text(title(model), "bold"),
        paragraph(
            f"Fitted on {counted(model.rows, 'row')} with {describe_candidate(model.chosen)}, "
            f"by {model.made_by}."
        ),
        paragraph(f"It needs {listed(needed, 30) or 'no column'}."),
    ]
    if model.target.positive is not None:
        parts.append(
            paragraph(
                f"It predicts '{model.target.positive}' from a probability of "
                f"{model.target.threshold:.3g}."
            )
        )
    if model.test_scores:
        parts += [text("\nTest scores, of the same model fitted without the test rows", "bold")]
        parts += [scores_table(model, model.test_scores)]
    return Group(*parts, *coefficients_section(model, None), *notes_section(model.cautions))
