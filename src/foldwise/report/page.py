"""Putting the report together."""

import html

from foldwise.report.coefficients import coefficients_section
from foldwise.report.effects import Effects, effects_section
from foldwise.report.quality import quality_section
from foldwise.report.record import data_section, repeat_section
from foldwise.report.rendering import render
from foldwise.report.steps import dealing, steps_pictured
from foldwise.report.summary import summary_of
from foldwise.report.tuning import tuning_section
from foldwise.workflow.findings import Findings


def report_html(findings: Findings, *, framed: bool = False) -> str:
    effects = Effects(findings)
    return render(
        "report/report.html",
        found=findings,
        framed=framed,
        summary=summary_of(findings, effects),
        dealing=dealing(findings.splits),
        steps=steps_pictured(findings),
        sections=[
            quality_section(findings),
            effects_section(effects),
            coefficients_section(findings.model),
            tuning_section(findings),
            data_section(findings),
            repeat_section(findings),
        ],
    )


def notebook_html(findings: Findings) -> str:
    """The same page in a frame, so that its styles and the notebook's leave each other alone."""
    return (
        '<iframe title="foldwise report" sandbox style="width:100%;height:720px;border:0" '
        f'srcdoc="{html.escape(report_html(findings, framed=True))}"></iframe>'
    )
