"""The table that journals print: models side by side, with their terms matched by name."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest
from typing import Any, TypeVar

from foldwise.columns.inputs import LabelInput, TextInput
from foldwise.formatting import number, p_value, ratio
from foldwise.messages import joined, say, say_counted, sentences
from foldwise.model.coefficients import baseline_terms, coefficient_table
from foldwise.model.interpreting.whole_terms import WholeTerm, whole_terms
from foldwise.model.schema import ModelData, Shape
from foldwise.notes import series
from foldwise.views.captions import describe_term_tests
from foldwise.views.coefficient_columns import AT_BOUND
from foldwise.views.journal_facts import (
    Estimate,
    Facts,
    identity,
    parameters,
    reading_notes,
    summary,
)
from foldwise.views.table_words import term_name
from foldwise.views.target_words import TargetWords

T = TypeVar("T")
_EMPTY = Estimate()


@dataclass(frozen=True)
class Line:
    term: str
    level: str  # empty for a term on its own, and for the heading of a group
    estimates: list[Estimate]  # for each column


@dataclass(frozen=True)
class Column:
    """One margin of one model."""

    model: str  # its name; empty if it stands alone
    contrast: str  # empty unless it has several classes
    heading: str  # what its estimates are
    has_errors: bool
    has_tests: bool


@dataclass(frozen=True)
class _Group:
    """A whole term of one model. A curve or a pair has no one estimate, so it has no members."""

    name: str
    heading: Estimate = _EMPTY
    members: dict[Hashable, Line] = field(default_factory=dict)


class _Fitted:
    """One model's part of the table, free of shrinkage."""

    def __init__(self, name: str, saved: ModelData, *, std_errors: bool) -> None:
        self.name, self.saved, self._model = name, saved, saved.without_shrinkage()
        words, method, classes = TargetWords(saved), saved.inference.method, saved.target.classes
        self.ratio = "" if std_errors else words.ratio_column
        self._rows = coefficient_table(self._model).to_dicts()
        self._baselines = set(baseline_terms(self._model))
        contrasts = [""]
        if saved.margins > 1:
            contrasts = [
                say("{label} against {reference}", label=label, reference=classes[0])
                for label in classes[1:]
            ]
        heading = words.ratio_heading if self.ratio else say("Estimate")
        has_tests = method not in ("none", "posterior") or bool(saved.inference.term_tests)
        self.columns = [
            Column(name, own, joined([heading, own], ", "), method != "none", has_tests)
            for own in contrasts
        ]
        self.groups = dict(self._groups())

    def repeated(self, estimate: Estimate) -> list[Estimate]:
        """In each of its columns. A test is of all classes at once, so it stands in the first."""
        return [estimate] + [replace(estimate, p="")] * (len(self.columns) - 1)

    def _groups(self) -> Iterator[tuple[Hashable, _Group]]:
        terms, inputs = self._model.terms, self._model.inputs
        if terms and not terms[0].factors:
            name, hidden = term_name(terms[0].name), self.repeated(Estimate(word=say("not shown")))
            line = Line(name, name, hidden if self.ratio else self._estimates(0))
            yield (), _Group(name, members={name: line})
        shapes = {frozenset(inputs[a.input].name for a in s.axes): s for s in self.saved.shapes}
        for whole in whole_terms(inputs, [t.name for t in terms], [t.factors for t in terms]):
            if len(whole.inputs) == 1 and whole.inputs in shapes:  # its slope is only a part of it
                yield whole.inputs, self._shape(shapes.pop(whole.inputs))
                continue
            test = self._model.inference.term_tests.get(whole.name)
            heading = Estimate(p=p_value(test.p_value) if test else "")
            yield whole.inputs, _Group(whole.name, heading, dict(self._members(whole)))
        for names, shape in shapes.items():  # a pair is not the product of the same columns
            yield (names, "pair") if shape.axes[1:] else names, self._shape(shape)
        for entry in inputs:
            if isinstance(entry, TextInput):
                yield frozenset([entry.name]), _Group(entry.name, Estimate(word=say("words")))

    def _shape(self, shape: Shape) -> _Group:
        kind = say("pair") if shape.axes[1:] else say("curve")
        names = [self._model.inputs[axis.input].name for axis in shape.axes]
        name, tests = ":".join(names), self._model.inference.term_tests
        if (test := tests.get(name) or tests.get(":".join(names[::-1]))) is None:
            return _Group(name, Estimate(word=kind))
        word = say("{kind}, {df} df", kind=kind, df=number(test.df, 2))
        return _Group(name, Estimate(word=word, p=p_value(test.p_value)))

    def _members(self, whole: WholeTerm) -> Iterator[tuple[Hashable, Line]]:
        model, terms = self._model, whole.terms
        first, *others = model.terms[terms[0]].factors
        entry = model.inputs[first.input]
        if others or not isinstance(entry, LabelInput):
            for j in terms:
                term = model.terms[j]
                # a:b is b:a. The levels keep 01:02 apart from 02:01.
                levels = (
                    (label.name, label.level_name(factor.index))
                    for factor in term.factors
                    if isinstance(label := model.inputs[factor.input], LabelInput)
                )
                key = frozenset([*term.name.split(":"), *levels])
                yield key, Line(term.name, term.name, self._estimates(j))
            return
        by_level = {model.terms[j].factors[0].index: self._estimates(j) for j in terms}
        if f"{entry.name}[{entry.level_name(0)}]" in self._baselines:
            by_level[0] = self.repeated(Estimate(word=say("reference")))
        for index in sorted(by_level):
            level = entry.level_name(index)
            yield level, Line(f"{entry.name}[{level}]", level, by_level[index])

    def _estimates(self, position: int) -> list[Estimate]:
        if self._model.terms[position].at_bound:
            return self.repeated(Estimate(word=AT_BOUND))
        return list(map(self._estimate, self._rows[position :: len(self._model.terms)]))

    def _estimate(self, row: dict[str, Any]) -> Estimate:
        if row["coefficient"] is None:
            return Estimate(word=say("left out"))
        keys, show = ["coefficient", "lower", "upper"], ratio if self.ratio else number
        if self.ratio:
            keys = [self.ratio + end for end in ("", "_lower", "_upper")]
        value, *ends = (row[key] for key in keys)
        lower, upper = ("" if None in ends else show(end, 3) for end in ends)
        error = "" if row["std_error"] is None else number(row["std_error"], 3)
        found = Estimate(show(value, 3) if value is not None else "", lower, upper, error)
        if (p := row["p_value"]) is None:
            return found
        return replace(found, p=p_value(p), stars="*" * sum(p < cut for cut in (0.05, 0.01, 0.001)))

    def notes(self, *, is_tested: bool) -> list[str]:
        """Always in the same order, and empty where one does not apply."""
        model, inference = self.saved, self.saved.inference
        title = "" if self.name else TargetWords(model).title
        unshrunk = say(
            "This table has the estimates free of shrinkage, and the fit statistics of the "
            "penalised model."
        )
        return [
            joined([title, inference.explanation], ". "),
            unshrunk if model.unshrunk else "",
            describe_term_tests(model) if is_tested else "",
            *reading_notes(model, has_ratios=bool(self.ratio)),
        ]


class JournalTable:
    """`models` are by name, and one that stands alone has the empty name.

    With `std_errors` it shows coefficients and their errors, in place of ratios and intervals.
    """

    def __init__(self, models: Mapping[str, ModelData], *, std_errors: bool = False) -> None:
        self._fits = [_Fitted(name, own, std_errors=std_errors) for name, own in models.items()]
        self.columns = [column for fit in self._fits for column in fit.columns]
        self.std_errors = std_errors
        # Errors go under their estimates, and stars stand for p, to leave room for more models.
        self.is_stacked = std_errors or any(models)
        saved = list(models.values())
        self.head = self._facts(map(identity, saved)) if any(models) else []
        self.terms = list(self._terms())
        self.terms += self._facts(map(parameters, saved))
        self.foot = [*self._fixed_effects(), *self._facts(map(summary, saved))]

    def _across(self, estimates: Iterable[Estimate]) -> list[Estimate]:
        each = zip(self._fits, estimates, strict=True)
        return [cell for fit, own in each for cell in fit.repeated(own)]

    def _facts(self, facts: Iterable[Facts]) -> list[Line]:
        rows = _matched(list(facts), _EMPTY).items()
        return [Line(name, "", self._across(own)) for name, own in rows if set(own) != {_EMPTY}]

    def _fixed_effects(self) -> Iterator[Line]:
        yes, no, title = Estimate(word=say("yes")), Estimate(word=say("no")), say("Fixed effects")
        if rows := _matched([dict.fromkeys(fit.saved.absorbed, yes) for fit in self._fits], no):
            yield Line(title, "", [_EMPTY] * len(self.columns))
            yield from (Line(title, name, self._across(own)) for name, own in rows.items())

    def _terms(self) -> Iterator[Line]:
        matched = _matched([fit.groups for fit in self._fits], _Group(""))
        intercepts = matched.pop((), [])  # their exponentials are no ratios
        if any(
            own.name and not fit.ratio for own, fit in zip(intercepts, self._fits, strict=False)
        ):
            yield from self._lines(intercepts)
        for groups in matched.values():
            yield from self._lines(groups)

    def _lines(self, groups: list[_Group]) -> Iterator[Line]:
        """A heading and its members; but a lone term needs no heading, nor does its curve."""
        name = next(own.name for own in groups if own.name)
        members = _matched([own.members for own in groups], Line("", "", [])).values()
        firsts = [next(line for line in lines if line.term) for lines in members]
        shapes = [own.heading if own.heading.word else _EMPTY for own in groups]
        is_lone = len(firsts) == 1 and (firsts[0].term == name or set(shapes) == {_EMPTY})
        if not is_lone:
            yield Line(name, "", self._across(own.heading for own in groups))
        for first, lines in zip(firsts, members, strict=True):
            cells = [
                cell
                for fit, line, shape in zip(self._fits, lines, shapes, strict=True)
                for cell in line.estimates or fit.repeated(shape if is_lone else _EMPTY)
            ]
            yield Line(first.term, "", cells) if is_lone else Line(name, first.level, cells)

    def notes(self) -> list[str]:
        """Each once, with the names of its models unless it is true of all."""
        notes, fits = [self._legend()] if self.is_stacked else [], self._fits
        tested = {
            column.model
            for line in self.terms
            for column, cell in zip(self.columns, line.estimates, strict=True)
            if cell.p and not cell.value
        }
        each = [fit.notes(is_tested=fit.name in tested) for fit in fits]
        for note in dict.fromkeys(filter(None, chain(*zip_longest(*each)))):
            names = [fit.name for fit, own in zip(fits, each, strict=True) if note in own]
            whose = say_counted(
                "Model {names}:", "Models {names}:", len(names), names=series(names)
            )
            notes.append(note if len(names) == len(fits) else sentences(whose, note))
        if tested:
            notes.append(say("The p beside a group's name is for all of it."))
        if len({(fit.saved.target.name, fit.saved.rows) for fit in fits}) > 1:
            notes.append(say("Fit statistics compare only models of the same target and rows."))
        return list(filter(None, notes))

    def _legend(self) -> str:
        brackets = say("95% intervals are in parentheses.")
        if self.std_errors:
            brackets = say("Standard errors of the coefficients are in parentheses.")
        cells = [cell for line in self.terms for cell in line.estimates]
        return sentences(
            brackets if any(cell.error for cell in cells) else "",
            "* p < 0.05, ** p < 0.01, *** p < 0.001."
            if any(c.p and c.value for c in cells)
            else "",
        )


def _matched(tables: Sequence[Mapping[Any, T]], absent: T) -> dict[Any, list[T]]:
    """Each key's entry in every table, in the order in which the keys first appear."""
    return {key: [own.get(key, absent) for own in tables] for key in chain(*tables)}
