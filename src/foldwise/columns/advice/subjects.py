"""Which columns may name a subject, such as a patient or a shop, that has several rows.

The last word of a name says what the column holds, in English and in Korean: `customer_id` and
`고객명` name customers, while `customer_tier` and `고객등급` only describe them.
"""

import re

from foldwise.columns.numeric.sample import RowSample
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


def _words(name: str) -> str:
    """`customerID` and `Customer_id` both become `customer id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def label_names_subjects(name: str, levels: int, rows: int) -> bool:
    words, rows_each = _words(name), rows / levels
    if rows_each < 1.5 or levels < _FEWEST_IF_NAMED or _DESCRIPTION.search(words):
        return False
    if _CODE.search(words) or _ENDS_WITH_SUBJECT.search(words):
        return True
    # A category has few levels of many rows; subjects are many, with few rows each.
    return levels >= _FEWEST_IF_UNNAMED and rows_each <= max(_FEW_ROWS_EACH, levels / 2)


def number_names_subjects(name: str, sample: RowSample) -> bool:
    """For a column of whole numbers that repeat. Only its name tells it from a count."""
    words = _words(name)
    if _DESCRIPTION.search(words):
        return False
    if not _IS_SUBJECT.search(words):
        return bool(_CODE.search(words))
    # `household` may be its size, which has few values, of which some are much the commonest.
    sizes = unnamed(sample[name]).drop_nulls().unique_counts().to_list()
    return len(sizes) > 2 and (len(sizes) >= 2 * _FEWEST_IF_NAMED or max(sizes) <= 3 * min(sizes))
