"""Columns which suggest that rows depend on each other: subjects and dates."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from foldwise.columns.advice.subjects import label_names_subjects, number_names_subjects
from foldwise.columns.inputs import LabelInput, NumberInput
from foldwise.columns.profile import Profile
from foldwise.notes import Note
from foldwise.reading.names import unnamed


@dataclass(frozen=True)
class Dependence:
    """The features that could be a --group or a --time."""

    subjects: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()
    digit_dates: tuple[str, ...] = ()  # numbers such as 20240314

    @classmethod
    def among(
        cls, numbers: Sequence[NumberInput], labels: Sequence[LabelInput], profile: Profile
    ) -> "Dependence":
        subjects = [number.column for number in numbers if _is_subject_code(number, profile)]
        subjects += [
            label.column
            for label in labels
            if label_names_subjects(label.column, len(label.levels), profile.used)
        ]
        dates = [number.column for number in numbers if number.is_date]
        digits = [number.column for number in numbers if _spells_dates(number, profile)]
        return cls(*(tuple(dict.fromkeys(names)) for names in (subjects, dates, digits)))

    def notes(self, *, has_folds: bool, has_test: bool) -> list[Note]:
        """With no held-out rows there is no score to flatter, but standard errors can be wrong."""
        flattery = "shuffled folds flatter" if has_folds else "shuffled test rows flatter"
        is_scored, notes = has_folds or has_test, []

        def if_later(name: str) -> str:
            advice = f"{flattery} the model: use --time {_as_argument(name)}."
            return f" If you will predict later rows, {advice}" * is_scored

        for name in self.subjects:
            harm = "If its rows are alike, the standard errors are too small"
            if is_scored:
                harm = f"If you will predict for new subjects, {flattery} the model"
            message = (
                f"'{name}' may name a subject that has several rows. {harm}: use --group "
                f"{_as_argument(name)}."
            )
            notes.append(Note("repeated_subject", message, (name,)))
        for name in self.dates:
            message = f"'{name}' holds dates, used as days since 1970.{if_later(name)}"
            notes.append(Note("date", message, (name,)))
        for name in self.digit_dates:
            message = (
                f"'{name}' seems to hold dates such as 20240314, but is used as a plain number, "
                f"which jumps at each month's end. Write them as 2024-03-14.{if_later(name)}"
            )
            notes.append(Note("date", message, (name,)))
        return notes


def _is_subject_code(number: NumberInput, profile: Profile) -> bool:
    found = profile.numbers[number.atom]
    return (
        len(found.values) > 2
        and all(value.is_integer() for value in found.values)
        and not (found.counter and found.counter.distinct.never_repeats(profile.used))
        and number_names_subjects(number.column, profile.sample)
    )


def _spells_dates(number: NumberInput, profile: Profile) -> bool:
    found = profile.numbers[number.atom]
    if not 1900_01_01 <= found.low < found.high <= 2100_12_31:
        return False
    digits = unnamed(profile.sample[number.column]).drop_nulls().cast(pl.String)
    digits = digits.str.strip_suffix(".0")
    return len(digits) >= 5 and not digits.str.to_date("%Y%m%d", strict=False).has_nulls()


def _as_argument(name: str) -> str:
    return name if re.fullmatch(r"[\w.]+", name) else shlex.quote(name)
