"""The screen of `foldwise show`, and its tables, which `fit` and `score` print too."""

from collections.abc import Iterable, Iterator

import polars as pl
from rich.console import RenderableType, group

from foldwise.inference.importance import Parts, UsedRows, ranked
from foldwise.messages import row_count, say, sentences
from foldwise.model.coefficients import baseline_terms, coefficient_table
from foldwise.model.evaluator import source_kinds
from foldwise.model.phrases import describe_model
from foldwise.model.schema import Caution, ModelData
from foldwise.notes import Note, listed
from foldwise.terminal.output import grid, heading, paragraph, text
from foldwise.views import band_tables
from foldwise.views.captions import (
    describe_bent_slopes,
    describe_cut,
    describe_directions,
    describe_errors,
    describe_overdispersion,
    describe_shape_scores,
    describe_statistics,
    describe_term_tests,
    note_lines,
)
from foldwise.views.coefficient_columns import term_test_rows, written_columns
from foldwise.views.forms import describe_form
from foldwise.views.overlap import describe_inflation
from foldwise.views.score_lines import Scores, score_lines
from foldwise.views.selection import FURTHER_MEANING, FURTHER_TITLE, describe_left_out, further_rows
from foldwise.views.target_words import TargetWords

_MOST_EFFECTS = 100


@group()
def model_screen(model: ModelData) -> Iterator[RenderableType]:
    target, needed = model.target, source_kinds(model)
    rows, chosen = row_count(model.rows), describe_model(model)
    yield text(TargetWords(model).title, "bold")
    yield paragraph(
        say(
            "Fitted on {rows} with {chosen}, by {made_by}.",
            rows=rows,
            chosen=chosen,
            made_by=model.made_by,
        )
    )
    yield paragraph(
        say("It needs {columns}.", columns=listed(needed, 30))
        if needed
        else say("It needs no column.")
    )
    if (positive := target.positive) is not None:
        yield paragraph(
            say(
                "It predicts '{positive}' from a probability of {threshold:.3g}.",
                positive=positive,
                threshold=target.threshold,
            )
        )
    if target.trials:
        yield paragraph(
            say(
                "It predicts a share: multiply by '{trials}' for the successes.",
                trials=target.trials,
            )
        )
    if model.exposure:
        yield paragraph(
            say(
                "It predicts each row's total: a '{exposure}' of 1 gives the rate.",
                exposure=model.exposure,
            )
        )
    if model.shape_scores:
        yield paragraph(describe_shape_scores(model))
    if model.test_scores:
        yield heading(say("Test scores, of the same model fitted without the test rows"))
        yield scores_grid(model, model.test_scores)
    yield from model_grids(model, None)
    yield from _band_grids(model) if model.is_banded else _term_tests_grid(model)
    yield from notes_grid(model.cautions)


def scores_grid(model: ModelData, scores: Scores) -> RenderableType:
    header = ["", say("score"), say("95% interval"), say("baseline")]
    return grid(score_lines(model, scores), header, numeric=True)


def model_grids(
    model: ModelData, most: int | None, sample: UsedRows | None = None
) -> Iterator[RenderableType]:
    """What the model learned. `most` cuts long tables short."""
    if model.shapes or model.learned_penalties:
        yield from _effects_grid(model, _MOST_EFFECTS if most is None else most // 2, sample)
    yield from map(
        paragraph, describe_left_out(model, _MOST_EFFECTS if most is None else most // 6)
    )
    if further := further_rows(model):
        yield heading(FURTHER_TITLE)
        yield grid(further[1:], further[0], numeric=True)
        yield paragraph(FURTHER_MEANING, "dim")
    if not model.learned_penalties:
        yield from _coefficients_grid(model, most)
    elif not model.is_banded:
        yield paragraph(
            say("For the straight model and its coefficients, fit with --shapes none."), "dim"
        )
    elif most is not None:
        yield paragraph(say("`foldwise show` lists every band."), "dim")
    remarks = describe_inflation(model), describe_directions(model), describe_overdispersion(model)
    yield from map(paragraph, filter(None, remarks))


def _effects_grid(model: ModelData, most: int, sample: UsedRows | None) -> Iterator[RenderableType]:
    parts, effects, words = Parts.without_shrinkage(model), ranked(model), TargetWords(model)
    rows = [
        [
            parts.name(effect.inputs),
            words.shown_size(effect.size),
            describe_form(parts, effect.inputs, sample),
        ]
        for effect in effects[:most]
    ]
    title = say("Effects in the saved model, in {unit}", unit=words.unit)
    yield heading(
        say("Effects in the saved model, as {ratios}", ratios=words.ratios)
        if words.multiplies
        else title
    )
    yield grid(rows, [say("column"), say("size"), say("form")], unbroken=[1])
    remark = say(
        "A size is how far the effect typically moves a row's prediction (its standard deviation)."
    )
    if words.multiplies and words.ratio_column == "odds_ratio":
        remark = say("A size is what the effect typically multiplies or divides a row's odds by.")
    elif words.multiplies:
        remark = say(
            "A size is what the effect typically multiplies or divides a row's predicted mean by."
        )
    if any(len(effect.inputs) > 1 for effect in effects[:most]):
        remark = sentences(remark, say("A pair adds to its columns' own effects."))
    yield paragraph(sentences(remark, describe_cut(len(rows), len(effects), "largest")), "dim")


def _coefficients_grid(model: ModelData, most: int | None) -> Iterator[RenderableType]:
    """Of a table longer than `most`, half that many terms: those that move the prediction most."""
    shown = table = coefficient_table(model)
    words, baselines = TargetWords(model), baseline_terms(model)
    remarks: list[str] = [words.coefficient] * words.multiplies
    if most is not None and len(table) > most:
        spread = pl.Series([term.spread for term in model.terms] * model.margins)
        effect = table["standardised"].abs() * spread
        size = pl.when(term="Intercept").then(float("inf")).otherwise(effect).fill_null(0)
        shown = table.filter(size.rank("ordinal", descending=True) <= most // 2, size > 0)
        zeros = table.filter(~pl.col("term").is_in(baselines), coefficient=0).height
        count, total = len(shown), len(table)
        remarks.append(
            say(
                "These are the {count} that matter most of {total:,} ({zeros:,} are exactly 0); "
                "`foldwise show` lists them all.",
                count=count,
                total=total,
                zeros=zeros,
            )
            if zeros
            else say(
                "These are the {count} that matter most of {total:,}; `foldwise show` lists them "
                "all.",
                count=count,
                total=total,
            )
        )
    if baselines:
        remarks.append(say("Levels are measured against {baselines}.", baselines=listed(baselines)))
    if model.shapes:
        remarks.append(describe_bent_slopes(model))
    columns = written_columns(model, shown, report=False)
    yield heading(say("Coefficients of the saved model, in {unit}", unit=words.unit))
    yield grid(zip(*columns.values(), strict=True), list(columns), numeric=True)
    yield paragraph(sentences(*remarks, describe_errors(model)), "dim")
    if not model.chosen.alpha or most is None:
        yield paragraph(describe_statistics(model), "dim")


def _band_grids(model: ModelData) -> Iterator[RenderableType]:
    yield heading(band_tables.TITLE)
    yield paragraph(sentences(band_tables.describe_rule(model), band_tables.IN_FULL), "dim")
    for name, header, rows in band_tables.written_tables(model):
        yield heading(name)
        yield grid(rows, header, numeric=True)


def _term_tests_grid(model: ModelData) -> Iterator[RenderableType]:
    header, *rows = term_test_rows(model)
    if rows:
        yield heading(say("Tests of whole terms"))
        yield grid(rows, header, numeric=True)
    is_explained = rows or not (model.inference.term_tests or model.learned_penalties)
    if is_explained and (remark := describe_term_tests(model)):
        yield paragraph(remark, "dim")


def notes_grid(notes: Iterable[Note | Caution]) -> Iterator[RenderableType]:
    if rows := note_lines(notes):
        yield heading(say("Notes"))
        yield grid(rows)
