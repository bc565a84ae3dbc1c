"""Numbers as people write them, read under both decimal marks so that a column can choose."""

import polars as pl

from foldwise.reading.cells.categories import as_text
from foldwise.reading.cells.vocabulary import CURRENCIES, SAME_UNIT, SCALES, UNITS, any_of

# 1.234 is a little over one, or over a thousand.
EITHER_MARK = r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"
LEADING_ZERO = r"^0[0-9]+$"

_CURRENCY, _UNIT = any_of(CURRENCIES), any_of(UNITS)
_PARTS = (
    rf"^(?<sign>[+-])? ?(?<before>{_CURRENCY})? ?(?<late_sign>[+-])?"
    rf"(?<digits>[0-9.,](?:[0-9.,' ]*[0-9.,])?)(?<power>[eE][+-]?[0-9]+)? ?(?<after>{_UNIT})?$"
)
# Cheap to test, and false for nearly all words, codes and dates.
MAY_BE_NUMBER = rf"^(?:[^\p{{L}}\d]|{_CURRENCY})*\d[\d.,'’\s．，]*(?:[eE].?\d+)?[^\d]*.?$"
_SPELLINGS = {"−": "-", "–": "-", "‐": "-", "‒": "-", "’": "'"}


def read_numbers(cells: pl.Series) -> pl.DataFrame:
    """For each trimmed cell: its value under a decimal `point`, under a `comma`, and its `unit`."""
    text, plain = pl.col("text"), pl.col("point")
    found = pl.DataFrame({"text": cells, "point": cells.cast(pl.Float64, strict=False)}).select(
        "point",
        comma=pl.when(~text.str.contains(".", literal=True))
        .then(plain)
        .when(text.str.contains(EITHER_MARK))
        .then((plain * 1000).round()),
        unit=pl.lit(None, pl.String),
    )
    unread = (found["point"].is_null() & cells.is_not_null()).arg_true()
    if len(unread):
        unread = unread.filter(cells.gather(unread).str.contains(MAY_BE_NUMBER))
    if not len(unread):
        return found
    dressed = _read_dressed(cells.gather(unread))
    return pl.DataFrame([column.scatter(unread, dressed[column.name]) for column in found])


def unmistakable(numbers: pl.Series) -> pl.Series:
    """Stored numbers as text that cannot be taken for thousands."""
    text = as_text(numbers)
    return (text + "0").zip_with(text.str.contains(EITHER_MARK), text).alias(numbers.name)


def _read_dressed(cells: pl.Series) -> pl.DataFrame:
    text = (
        # NFKC alone would turn 10² into 102.
        cells.str.replace(r"\d[⁰¹²³⁴-⁹]", "^")
        .str.normalize("NFKC")
        .str.replace_many(_SPELLINGS)
        .str.replace_all(r"\s+", " ")
        .str.replace(r"^([^()\d]*)\( ?([^()]*?) ?\)([^()\d]*)$", "-${1}${2}${3}")
        .str.replace(r"^(.*[0-9]) ?-$", "-${1}")
    )
    sign, late_sign, before, after = map(pl.col, ["sign", "late_sign", "before", "after"])
    unit = pl.coalesce(after, before)
    scale = after.replace_strict({k: f"e{v}" for k, v in SCALES.items()}, default="")
    sound = (sign.is_null() | late_sign.is_null()) & (before.is_null() | after.is_null())

    def value(mark: str, thousands: str) -> pl.Expr:
        grouped = "|".join(rf"[1-9][0-9]{{0,2}}(?:[{gap}][0-9]{{3}})+" for gap in thousands + " '")
        lakhs = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if mark == "." else ""
        digits = pl.col("digits")
        fits = digits.str.contains(rf"^(?:{grouped}{lakhs}|[0-9]*)(?:[{mark}][0-9]*)?$")
        bare = digits.str.replace_all(f"[{thousands} ']", "").str.replace(",", ".", literal=True)
        # The scale goes into the text, so that 7% is rounded once, exactly as 0.07 is.
        spelled = [pl.coalesce(sign, late_sign, pl.lit("")), bare, pl.col("power").fill_null("")]
        number = pl.concat_str(*spelled, scale).cast(pl.Float64, strict=False)
        return pl.when(fits & sound).then(number)

    parts = text.str.extract_groups(_PARTS).struct.unnest()
    return parts.select(point=value(".", ","), comma=value(",", "."), unit=unit.replace(SAME_UNIT))
