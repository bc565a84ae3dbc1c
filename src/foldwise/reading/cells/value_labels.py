"""What the value labels of a Stata, SPSS or SAS column make of its codes.

Training judges once whether they are categories or measurements, and the model remembers.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
from msgspec import structs

from foldwise.messages import Message, say
from foldwise.notes import Note, listed
from foldwise.reading.cells.categories import as_text
from foldwise.reading.cells.converting import Conversion, numeric_codes
from foldwise.reading.table import Kind, Notation

_NO_ANSWER = re.compile(
    r"refus|declined|(don.?t|do not|does not|doesn.?t) (know|apply)|unknown|missing|inapplicable"
    r"|no (answer|response)|non.?response|prefer not|skipped|not in universe|(can.?t|cannot) choose"
    r"|not (applicable|answered|asked|ascertained|available|stated|known|reported|recorded)"
    r"|^(dk|na|n/a|dk/na|iap|niu|ns/nc|nsp)$|keine angabe|wei(ß|ss) nicht|verweigert"
    r"|ne sait pas|no sabe|no contesta|모름|모르겠|무응답|비해당|해당 ?없음|거절|거부|결측",
    re.IGNORECASE,
)
_CUSTOMARY_CODE = re.compile(r"-?(9+[6-9]|77+|88+)")


@dataclass(frozen=True)
class ValueLabels:
    """One column's labels by code, with the distinct codes that its cells hold."""

    column: str
    labels: Mapping[Any, str]
    values: pl.Series

    def conversion(
        self,
        kind: Kind | None,
        na: Sequence[str],
        levels: Collection[str] | None = None,
        trained: Notation | None = None,
    ) -> tuple[Conversion, list[Note]]:
        """`levels` and `trained` are what a model knows of the column."""
        declared = {*na, *numeric_codes(na).cast(self.values.dtype, strict=False)}
        named = [code for code, label in self.labels.items() if label.strip() in na]
        used = set(self.values) - declared - set(named)
        unlabelled, names = used - self.labels.keys(), self._names()
        is_text = self.values.dtype == pl.String
        absent = [] if is_text else self._absent(used, trained)
        if trained and trained.value_labels:
            return self._as_trained(trained.value_labels, na)
        if levels is not None and kind == "label":
            is_categorical = any(names[code] in levels for code in self._written(self.labels))
        else:
            # Not so for a scale with labels at its ends and its middle.
            kept = used - unlabelled - set(absent)
            is_categorical = is_text or not unlabelled or len(kept) > 2 * len(unlabelled)
        if is_categorical and kind in (None, "label"):
            return Conversion(
                "label", tuple(na), notation=Notation(value_labels=names), levels=names
            ), []
        missing = tuple(self._written(sorted({*absent, *named})))
        notation = Notation(missing_codes=missing)
        conversion = Conversion(kind or "number", (*na, *missing), notation=notation)
        return conversion, self._notes(used, absent)

    def shown(self, cells: pl.Series) -> pl.Series:
        """The cells as their own file shows them: categories by their labels."""
        if not (names := self.conversion(None, ())[0].levels):
            return cells
        return as_text(cells).replace(names).cast(pl.Enum(list(dict.fromkeys(names.values()))))

    def _written(self, codes: Collection[Any]) -> list[str]:
        dtype = pl.Float64() if self.values.dtype.is_integer() else self.values.dtype
        return as_text(pl.Series(list(codes), dtype=dtype, strict=False)).to_list()

    def _names(self) -> dict[str, str]:
        """The level of each code, in code order."""
        codes = sorted({*self.labels, *self.values})
        written = dict(zip(codes, self._written(codes), strict=True))
        names = {text: self.labels.get(code, "").strip() or text for code, text in written.items()}
        uses = Counter(names.values())
        return {c: name if uses[name] == 1 else f"{name} ({c})" for c, name in names.items()}

    def _absent(self, used: set[Any], trained: Notation | None) -> list[Any]:
        """The codes that mean missing among numbers, whether or not this file uses them."""
        measured = used - self.labels.keys()
        if not measured or (trained and trained.missing_codes is not None):
            return [code for code, label in self.labels.items() if _NO_ANSWER.search(label.strip())]
        span = min(measured), max(measured)
        return [code for code in self.labels if _means_missing(code, self.labels, *span)]

    def _as_trained(
        self, trained: Mapping[str, str], na: Sequence[str]
    ) -> tuple[Conversion, list[Note]]:
        """A code keeps its trained level, unless this file's labels show that it was recoded."""
        own = self._names()
        labelled = {own[code] for code in self._written(self.labels)}
        known, levels, reworded = set(trained.values()), {}, []
        for code, name in own.items():
            was = trained.get(code, name)
            levels[code] = name if (name in known and name in labelled) or was in labelled else was
            if name not in (code, levels[code]) and levels[code] != code:
                reworded.append(f"{code} = {name}")
        message = say(
            "Column '{column}' labels its codes otherwise than in training: {codes}. Each code "
            "keeps the meaning that it had then.",
            column=self.column,
            codes=listed(reworded),
        )
        notes = [Note("notation", message, (self.column,))] if reworded else []
        return Conversion(
            "label", tuple(na), notation=Notation(value_labels=levels), levels=levels
        ), notes

    def _notes(self, used: set[Any], absent: Collection[Any]) -> list[Note]:
        def cited(codes: set[Any]) -> Message:
            return listed(f"{value:.15g} = {self.labels[value]}" for value in sorted(codes))

        if self.values.dtype == pl.String:
            return []
        notes = []
        if missing := used.intersection(absent):
            message = say(
                "Column '{column}' is read as numbers, and {codes} as missing.",
                column=self.column,
                codes=cited(missing),
            )
            notes.append(Note("missing_code", message, (self.column,)))
        if kept := used.intersection(self.labels).difference(absent):
            message = say(
                "Column '{column}' is read as numbers, and {codes} with them. If one means "
                "missing, name it with --na.",
                column=self.column,
                codes=cited(kept),
            )
            notes.append(Note("labelled_number", message, (self.column,)))
        return notes


def with_trained_codes(conversion: Conversion, trained: Notation) -> Conversion:
    """In any file, or with none, a code means what its label made of it in training."""
    if trained.missing_codes:
        notation = structs.replace(conversion.notation, missing_codes=trained.missing_codes)
        missing = (*conversion.missing, *trained.missing_codes)
        return replace(conversion, missing=missing, notation=notation)
    return conversion if conversion.levels else replace(conversion, levels=bare_codes(trained))


def bare_codes(trained: Notation) -> dict[str, str]:
    """The level of each code, for a table that has no value labels of its own."""
    levels = {code: name for code, name in (trained.value_labels or {}).items() if code != name}
    # Where the code 1 is labelled "0" and 2 is labelled "1", a bare 1 is taken for the label.
    return levels if levels.keys().isdisjoint(levels.values()) else {}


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
