"""The report's sections, in order, and the page that holds them."""

import html

from foldwise.messages import say, sentences
from foldwise.model.phrases import describe_shapes
from foldwise.model.schema import ModelData
from foldwise.report.drawing.elements import Section
from foldwise.report.drawing.rendering import render
from foldwise.report.sections import (
    band_tables,
    coefficient_bars,
    effects,
    flexibility,
    provenance,
    quality,
)
from foldwise.report.sections.averages import Averages
from foldwise.report.summary.first_page import FirstPage
from foldwise.views.band_tables import TITLE
from foldwise.views.overlap import Trends
from foldwise.views.step_summaries import describe_dealing, step_summaries
from foldwise.views.target_words import TargetWords
from foldwise.workflow.findings import Findings


def report_html(findings: Findings, *, framed: bool = False) -> str:
    """The whole page. One that is `framed` has no menu."""
    model, average = findings.model, Averages(findings)
    trends = Trends(average.parts, findings.sample)
    first = FirstPage(findings, average, trends)
    return render(
        "report/report.html",
        found=findings,
        framed=framed,
        first=first,
        kind=_describe_kind(model),
        dealing=describe_dealing(findings.splits),
        steps=step_summaries(findings),
        sections=[
            Section("quality", say("How well it predicts"), quality.elements(findings)),
            Section("effects", say("What matters"), effects.elements(findings, average, trends)),
            Section("tables", TITLE, band_tables.elements(model))
            if model.is_banded
            else Section("coefficients", say("The coefficients"), coefficient_bars.elements(model)),
            Section("tuning", say("Too simple, or too flexible?"), flexibility.elements(findings)),
            Section(
                "data",
                say("What was read"),
                provenance.data_elements(findings, first.more_cautions),
            ),
            Section("repeat", say("How to repeat it"), provenance.repeat_elements(findings)),
        ],
    )


def _describe_kind(model: ModelData) -> str:
    return sentences(
        say("{title}.", title=TargetWords(model).title),
        say("It has {shapes}.", shapes=describe_shapes(model)) if model.shapes else "",
    )


def notebook_html(findings: Findings) -> str:
    """The same page in a frame, so that its styles and the notebook's leave each other alone."""
    return (
        '<iframe title="foldwise report" sandbox style="width:100%;height:720px;border:0" '
        f'srcdoc="{html.escape(report_html(findings, framed=True))}"></iframe>'
    )
