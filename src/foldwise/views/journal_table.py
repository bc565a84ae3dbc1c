"""The table that journals print: an estimate with its interval, and p, with levels in groups."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from foldwise.columns.inputs import LabelInput
from foldwise.formatting import number, p_value, ratio
from foldwise.messages import joined, say
from foldwise.model.coefficients import baseline_terms, coefficient_table
from foldwise.model.interpreting.whole_terms import WholeTerm, whole_terms
from foldwise.model.schema import ModelData, Shape
from foldwise.views.coefficient_columns import AT_BOUND
from foldwise.views.target_words import TargetWords


@dataclass(frozen=True)
class Estimate:
    """Rounded figures, each empty if unknown. A `word`, such as reference, stands in for them."""

    value: str = ""
    lower: str = ""
    upper: str = ""
    p: str = ""
    word: str = ""


@dataclass(frozen=True)
class Line:
    term: str
    level: str  # empty for a term on its own, and for the heading of a group
    estimates: list[Estimate]  # for each margin


class JournalTable:
    """`headings` name the estimate, for each margin. A group's heading has its whole term's p."""

    def __init__(self, model: ModelData) -> None:
        self._shapes, model = model.shapes, model.without_shrinkage()
        words = TargetWords(model)
        self._model, self._ratio = model, words.ratio_column
        self._rows = coefficient_table(model).to_dicts()
        self._baselines = set(baseline_terms(model))
        name, classes = words.ratio_heading or say("Estimate"), model.target.classes
        self.contrasts = [""]
        if model.margins > 1:
            self.contrasts = [
                say("{label} against {reference}", label=label, reference=classes[0])
                for label in classes[1:]
            ]
        self.headings = [joined([name, contrast], ", ") for contrast in self.contrasts]
        self.has_intervals = model.inference.method != "none"
        self.has_tests = model.inference.method not in ("none", "posterior")
        self.has_tests |= bool(model.inference.term_tests)
        self.lines = list(self._lines())

    def _lines(self) -> Iterator[Line]:
        terms = self._model.terms
        if not terms[0].factors and not self._ratio:  # an intercept's exponential is no ratio
            yield Line(terms[0].name, "", self._estimates(0))
        names, factors = [term.name for term in terms], [term.factors for term in terms]
        inputs = self._model.inputs
        shapes = {frozenset(inputs[a.input].name for a in s.axes): s for s in self._shapes}
        for whole in whole_terms(inputs, names, factors):
            if len(whole.inputs) == 1 and whole.inputs in shapes:  # its slope is only a part of it
                yield self._shape(shapes.pop(whole.inputs))
                continue
            members = list(self._members(whole))
            if len(members) == 1:
                yield Line(names[whole.terms[0]], "", members[0].estimates)
                continue
            test = self._model.inference.term_tests.get(whole.name)
            heading = Estimate(p=p_value(test.p_value) if test else "")
            yield self._alone(whole.name, heading)
            yield from members
        yield from map(self._shape, shapes.values())
        for name, sd in self._model.inference.group_sd.items():
            title = say("Standard deviation between levels of {name}", name=name)
            yield self._alone(title, Estimate(number(sd, 3)))
        if self._model.inference.group_sd and self._model.family.is_quadratic:
            noise = Estimate(number(self._model.inference.residual_sd or 0, 3))
            yield self._alone(say("Residual standard deviation"), noise)
        yield self._alone(say("Number of rows"), Estimate(f"{self._model.rows:,}"))

    def _shape(self, shape: Shape) -> Line:
        """A curve or a pair has no one estimate: it has its degrees of freedom and its test."""
        kind = say("pair") if shape.axes[1:] else say("curve")
        names = [self._model.inputs[axis.input].name for axis in shape.axes]
        name, tests = ":".join(names), self._model.inference.term_tests
        if (test := tests.get(name) or tests.get(":".join(names[::-1]))) is None:
            return self._alone(name, Estimate(word=kind))
        word = say("{kind}, {df} df", kind=kind, df=number(test.df, 2))
        return self._alone(name, Estimate(word=word, p=p_value(test.p_value)))

    def _alone(self, name: str, estimate: Estimate) -> Line:
        return Line(name, "", [estimate] + [Estimate()] * (self._model.margins - 1))

    def _members(self, whole: WholeTerm) -> Iterator[Line]:
        model, terms = self._model, whole.terms
        first, *others = model.terms[terms[0]].factors
        entry = model.inputs[first.input]
        if others or not isinstance(entry, LabelInput):
            yield from (Line(whole.name, model.terms[j].name, self._estimates(j)) for j in terms)
            return
        by_level = {model.terms[j].factors[0].index: self._estimates(j) for j in terms}
        if f"{entry.name}[{entry.level_name(0)}]" in self._baselines:
            by_level[0] = [Estimate(word=say("reference"))] * model.margins
        yield from (Line(whole.name, entry.level_name(i), by_level[i]) for i in sorted(by_level))

    def _estimates(self, position: int) -> list[Estimate]:
        if self._model.terms[position].at_bound:
            return [Estimate(word=AT_BOUND)]
        return list(map(self._estimate, self._rows[position :: len(self._model.terms)]))

    def _estimate(self, row: dict[str, Any]) -> Estimate:
        if row["coefficient"] is None:
            return Estimate(word=say("left out"))
        keys, show = ["coefficient", "lower", "upper"], ratio if self._ratio else number
        if self._ratio:
            keys = [self._ratio + end for end in ("", "_lower", "_upper")]
        value, *ends = (row[key] for key in keys)
        lower, upper = ("" if None in ends else show(end, 3) for end in ends)
        p = "" if row["p_value"] is None else p_value(row["p_value"])
        return Estimate("" if value is None else show(value, 3), lower, upper, p)
