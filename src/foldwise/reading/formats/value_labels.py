"""What the value labels of a Stata, SPSS or SAS column make of its codes."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import polars as pl

from foldwise.notes import Note, listed
from foldwise.reading.cells.categories import as_text

_NO_ANSWER = re.compile(
    r"refus|declined|(don.?t|do not|does not|doesn.?t) (know|apply)|unknown|missing|inapplicable"
    r"|no (answer|response)|non.?response|prefer not|skipped|not in universe|(can.?t|cannot) choose"
    r"|not (applicable|answered|asked|ascertained|available|stated|known|reported|recorded)"
    r"|^(dk|na|n/a|dk/na|iap|niu|ns/nc|nsp)$|keine angabe|wei(ß|ss) nicht|verweigert"
    r"|ne sait pas|no sabe|no contesta|모름|모르겠|무응답|비해당|해당 ?없음|거절|거부|결측",
    re.IGNORECASE,
)
_CUSTOMARY_CODE = re.compile(r"-?(9+[6-9]|77+|88+)")


def apply_labels(cells: pl.Series, labels: Mapping[Any, str]) -> tuple[pl.Series, list[Note]]:
    """Categories in code order where most values have a label, and otherwise measurements."""
    values = set(cells.drop_nulls().unique())
    unlabelled = values - labels.keys()
    if not labels or not values:
        return cells, []
    if not unlabelled or cells.dtype == pl.String:
        return _categories(cells, labels, unlabelled), []
    labelled = sorted(values - unlabelled)
    span = min(unlabelled), max(unlabelled)
    absent = [code for code in labelled if _means_missing(code, labels, *span)]
    kept = [code for code in labelled if code not in absent]
    # Not so for a scale with labels at its ends and its middle.
    if len(kept) > 2 * len(unlabelled):
        return _categories(cells, labels, unlabelled), []

    def note(code: str, codes: list[Any], outcome: str) -> list[Note]:
        cited = listed(f"{value:.15g} = {labels[value]}" for value in codes)
        message = f"Column '{cells.name}' is read as numbers, and {cited} {outcome}."
        return [Note(code, message, (cells.name,))] if codes else []

    notes = note("missing_code", absent, "as missing")
    notes += note("labelled_number", kept, "with them. If one means missing, name it with --na")
    return (cells.replace(absent, [None] * len(absent)) if absent else cells), notes


def _means_missing(code: float, labels: Mapping[Any, str], lowest: float, highest: float) -> bool:
    """By its label; or, in any language, by a customary code apart from the measurements."""
    if _NO_ANSWER.search(labels[code].strip()):
        return True
    # A label such as "99 or older" caps the measurements.
    if lowest - 1 <= code <= highest + 1 or re.search(r"\d|or (more|older|over)", labels[code]):
        return False
    # The other end of a scale from -3 to 3 has a label too.
    negative = code < 0 <= lowest and -code not in labels
    return negative or bool(_CUSTOMARY_CODE.fullmatch(f"{code:.15g}"))


def _categories(cells: pl.Series, labels: Mapping[Any, str], unlabelled: set[Any]) -> pl.Series:
    text = cells.dtype == pl.String
    codes = pl.Series(sorted({*labels, *unlabelled}), dtype=pl.String if text else pl.Float64)
    written = dict(zip(codes, as_text(codes), strict=True))
    names = {code: labels.get(code, "").strip() or written[code] for code in written}
    uses = Counter(names.values())
    levels = [name if uses[name] == 1 else f"{name} ({written[c]})" for c, name in names.items()]
    dtype = pl.Enum(list(dict.fromkeys(levels)))
    return cells.cast(codes.dtype).replace_strict(codes, levels, default=None).cast(dtype)
