"""The first page, which stands alone and must fit one sheet of paper."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from foldwise.columns.inputs import LabelInput
from foldwise.formatting import percent
from foldwise.messages import row_count, say, say_counted, sentences, worded
from foldwise.notes import listed
from foldwise.report.drawing.lettering import shortened, text_width
from foldwise.report.sections.averages import Averages
from foldwise.report.summary.cautions import ALWAYS, cautions
from foldwise.report.summary.check import Check
from foldwise.report.summary.figures import figures
from foldwise.report.summary.judgement import judgement
from foldwise.report.summary.what_matters import what_matters
from foldwise.views.captions import describe_directions
from foldwise.views.overlap import Trends
from foldwise.views.target_words import TargetWords
from foldwise.workflow.findings import Findings

# In ems. A line of cautions on paper holds about 50.
_LONGEST_NAME, _LINE, _CAUTION_LINES = 20, 48, 8
_SHEET, _LARGEST_ZOOM = 1150, 1.12  # ems of text that leave room on a sheet, at a zoom of 1


class FirstPage:
    def __init__(self, found: Findings, average: Averages, trends: Trends) -> None:
        self._found, check = found, Check(found)
        self.predicted, self.judgement = _describe_predicted(found), judgement(check)
        self.figures, self.matters = list(figures(check)), what_matters(average, trends)
        every = list(cautions(check))
        lines = np.cumsum([-(-text_width(self.brief(own)) // _LINE) for own in every])
        fitting = max(1, int(np.count_nonzero(lines <= _CAUTION_LINES)))
        # The gravest come first, and the rest go to the end of the report.
        self.cautions, self.more_cautions = [*every[:fitting], ALWAYS], every[fitting:]

    @staticmethod
    def zoom(text: str) -> float:
        """Of the type on paper. Only some of the sheet is text, so it shrinks gently."""
        return round(min(_LARGEST_ZOOM, math.cbrt(_SHEET / text_width(text))), 2)

    @cached_property
    def _long_names(self) -> list[str]:
        found, model = self._found, self._found.model
        levels = (own.levels for own in model.inputs if isinstance(own, LabelInput))
        names: list[Iterable[str | None]] = [
            (role.column for role in found.data.roles),
            (entry.name for entry in model.inputs),
            (found.data.name, *model.target.classes),
            *levels,
        ]
        each = {n for some in names for n in some if n and len(n) > _LONGEST_NAME}
        return sorted(each, key=lambda name: (-len(name), name))

    def brief(self, text: str) -> str:
        """In the reader's language, with the middle cut out of any very long name."""
        text = worded(text)
        for name in self._long_names:
            if name in text:
                text = text.replace(name, shortened(name, _LONGEST_NAME))
        return text


def _describe_predicted(found: Findings) -> str:
    model, target = found.model, found.model.target
    dates = {own.name: own.expression.sources[0] for own in model.derived if own.part}
    count = len({dates.get(entry.column, entry.column) for entry in model.features})
    what = TargetWords(model).predicted
    if target.quantile:
        what = say(
            "a value that '{column}' stays below {share} of the time,",
            column=target.column,
            share=percent(target.quantile),
        )
    lead = say(
        "The model predicts {prediction} from {columns}. It learned from {rows}.",
        prediction=what,
        columns=say_counted("{count:,.0f} column", "{count:,.0f} columns", count),
        rows=row_count(found.rows["used"]),
    )
    groups = listed((model.inputs[own.input].column for own in model.fixed_effects), 3)
    also = say("It also learned what is usual for each {groups}.", groups=groups) if groups else ""
    return sentences(lead, also, describe_directions(model, most=3))
