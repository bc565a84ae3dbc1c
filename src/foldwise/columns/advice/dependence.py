"""Columns which suggest that rows depend on each other: subjects and dates.

The last word of a name says what the column holds, in English and in Korean: `customer_id` and
`고객명` name customers, while `customer_tier` and `고객등급` only describe them.
"""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from foldwise.columns.inputs import LabelInput, NumberInput
from foldwise.columns.numeric.sample import RowSample
from foldwise.columns.profile import Profile
from foldwise.messages import Message, say, sentences
from foldwise.notes import Note
from foldwise.reading.names import unnamed

_SUBJECT = (
    r"(?:\b(?:subject|subj|patient|person|participant|respondent|individual|customer|client|user"
    r"|member|employee|student|firm|company|household|account)"
    r"|환자|고객|회원|사용자|이용자|유저|학생|직원|사원|참가자|참여자|피험자|응답자|가구|계정|계좌)"
)
_CODE = re.compile(
    rf"{_SUBJECT} ?(?:id|no|nr|num|number|key|idx|index|code|name|코드|명)$"
    r"|(?:\b|[가-힣])(?:id|pid|uid|uuid)$|^id\b"
    r"|(?:번호|아이디|사번|학번|이름|성명)$|^(?:\w+ )?name$"
)
_ENDS_WITH_SUBJECT, _IS_SUBJECT = re.compile(f"{_SUBJECT}$"), re.compile(f"^{_SUBJECT}$")
_DESCRIPTION = re.compile(
    r"\b(?:per|type|kind|category|class|grade|tier|level|status|segment|zip|postal|postcode)\b"
    r"|(?:등급|유형|종류|구분|분류|상태|우편 ?번호)$"
)
# Fewer levels than these are more likely categories: with a subject's name, and with any name.
_FEWEST_IF_NAMED, _FEWEST_IF_UNNAMED = 8, 30
_FEW_ROWS_EACH = 20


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
            if _label_names_subjects(label.column, len(label.levels), profile.used)
        ]
        dates = [number.column for number in numbers if number.is_date]
        digits = [number.column for number in numbers if _spells_dates(number, profile)]
        return cls(*(tuple(dict.fromkeys(names)) for names in (subjects, dates, digits)))

    def notes(self, *, has_folds: bool, has_test: bool) -> list[Note]:
        """With no held-out rows there is no score to flatter, but standard errors can be wrong."""
        notes = []

        def note(code: str, name: str, finding: Message, advice: str) -> None:
            notes.append(Note(code, sentences(finding, advice), (name,)))

        def if_later(name: str) -> str:
            argument = _as_argument(name)
            if has_folds:
                return say(
                    "If you will predict later rows, shuffled folds flatter the model: use --time "
                    "{argument}.",
                    argument=argument,
                )
            if has_test:
                return say(
                    "If you will predict later rows, shuffled test rows flatter the model: use "
                    "--time {argument}.",
                    argument=argument,
                )
            return ""

        for name in self.subjects:
            argument = _as_argument(name)
            if has_folds:
                harm = say(
                    "If you will predict for new subjects, shuffled folds flatter the model: use "
                    "--group {argument}.",
                    argument=argument,
                )
            elif has_test:
                harm = say(
                    "If you will predict for new subjects, shuffled test rows flatter the model: "
                    "use --group {argument}.",
                    argument=argument,
                )
            else:
                harm = say(
                    "If its rows are alike, the standard errors are too small: use --group "
                    "{argument}.",
                    argument=argument,
                )
            finding = say("'{name}' may name a subject that has several rows.", name=name)
            note("repeated_subject", name, finding, harm)
        for name in self.dates:
            finding = say("'{name}' holds dates, used as days since 1970.", name=name)
            note("date", name, finding, if_later(name))
        for name in self.digit_dates:
            finding = say(
                "'{name}' seems to hold dates such as 20240314, but is used as a plain number, "
                "which jumps at each month's end. Write them as 2024-03-14.",
                name=name,
            )
            note("date", name, finding, if_later(name))
        return notes


def _is_subject_code(number: NumberInput, profile: Profile) -> bool:
    found = profile.numbers[number.atom]
    return (
        len(found.values) > 2
        and all(value.is_integer() for value in found.values)
        and not (found.counter and found.counter.distinct.never_repeats(profile.used))
        and _number_names_subjects(number.column, profile.sample)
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


def _words(name: str) -> str:
    """`customerID` and `Customer_id` both become `customer id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def _label_names_subjects(name: str, levels: int, rows: int) -> bool:
    words, rows_each = _words(name), rows / levels
    if rows_each < 1.5 or levels < _FEWEST_IF_NAMED or _DESCRIPTION.search(words):
        return False
    if _CODE.search(words) or _ENDS_WITH_SUBJECT.search(words):
        return True
    # A category has few levels of many rows; subjects are many, with few rows each.
    return levels >= _FEWEST_IF_UNNAMED and rows_each <= max(_FEW_ROWS_EACH, levels / 2)


def _number_names_subjects(name: str, sample: RowSample) -> bool:
    """For a column of whole numbers that repeat. Only its name tells it from a count."""
    words = _words(name)
    if _DESCRIPTION.search(words):
        return False
    if not _IS_SUBJECT.search(words):
        return bool(_CODE.search(words))
    # `household` may be its size, which has few values, of which some are much the commonest.
    sizes = unnamed(sample[name]).drop_nulls().unique_counts().to_list()
    return len(sizes) > 2 and (len(sizes) >= 2 * _FEWEST_IF_NAMED or max(sizes) <= 3 * min(sizes))
