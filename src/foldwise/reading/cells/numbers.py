"""Numbers as people write them, read under both decimal marks so that a column can choose."""

import polars as pl

from foldwise.reading.cells.categories import as_text
from foldwise.reading.cells.vocabulary import (
    CLOCK_TIME,
    CURRENCIES,
    KOREAN_COUNTERS,
    SAME_UNIT,
    SCALES,
    UNITS,
    any_of,
)

# 1.234 is a little over one, or over a thousand.
EITHER_MARK = r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"
LEADING_ZERO = r"^0[0-9]+$"

_CURRENCY, _UNIT = any_of(CURRENCIES), any_of(UNITS)
_PARTS = (
    rf"^(?<sign>[+-])? ?(?<before>{_CURRENCY})? ?(?<late_sign>[+-])?"
    rf"(?<digits>[0-9.,](?:[0-9.,' ]*[0-9.,])?)(?<power>[eE][+-]?[0-9]+)? ?(?<after>{_UNIT})?$"
)
# A statistical office's mark of a provisional or estimated value: 36.7 p, 36.7 (e), 36.7p), 36.7*.
FLAG = r"([0-9%])(?: (?:[bdefpu]{1,3}|[cnrz])| ?\(?[bepr]\)| ?[*†]{1,3})$"
_MULTIPLES = {"k": 3, "m|mn|mio\\.?|million": 6, "b|bn|mrd\\.?|billion": 9}  # of a currency
_TIME = (
    r"(?i)^(?<early_half>오전|오후)? ?(?<hour>[0-9]{1,3}):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))? ?(?<half>am|pm)?$"
)
# Korean counts in groups of four digits, and a group may be spelled out: 3억 5천만.
_FIGURE = r"(?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]+)?"
_GROUP = r"[0-9][0-9,.천백십]*"
_KOREAN = (
    rf"^(?<sign>-)?(?:(?<e12>{_GROUP})조)?(?:(?<e8>{_GROUP})억)?(?:(?<e4>{_GROUP})만)?"
    rf"(?<e0>{_GROUP})?(?<counter>{any_of(KOREAN_COUNTERS)})?$"
)
_KOREAN_GROUP = (
    rf"^(?:(?<e3>{_FIGURE})천)?(?:(?<e2>{_FIGURE})백)?(?:(?<e1>[0-9])십)?(?<e0>{_FIGURE})?$"
)
# Cheap to test, and false for nearly all words, codes and dates.
MAY_BE_NUMBER = (
    rf"^(?:[^\p{{L}}\d]|{_CURRENCY})*\d[\d.,'’\s．，]*(?:[eE].?\d+)?[^\d]*.?$"
    r"|^(?:오[전후] ?)?\d+:\d\d|^-?\d[\d,. ]*[조억만천]"
)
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
    # NFKC alone would turn 10² into 102.
    text = cells.str.replace(r"\d[⁰¹²³⁴-⁹]", "^").str.normalize("NFKC")
    text = text.str.replace_many(_SPELLINGS).str.replace_all(r"\s+", " ").str.replace(FLAG, "${1}")
    found = _read_with_unit(text)
    for telling, read in [(":", _read_times), ("[조억만천]", _read_korean)]:
        if len(rows := (found["unit"].is_null() & text.str.contains(telling)).arg_true()):
            more = read(text.gather(rows))
            found = pl.DataFrame([column.scatter(rows, more[column.name]) for column in found])
    return found


def _read_times(text: pl.Series) -> pl.DataFrame:
    """As days, which is how a spreadsheet holds them."""
    hour, minute, second = (
        pl.col(name).str.replace(",", ".").cast(pl.Float64) for name in ("hour", "minute", "second")
    )
    half = pl.coalesce("half", "early_half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * half.is_in(["pm", "오후"]))
    days = ((hour * 60 + minute) * 60 + second.fill_null(0)) / 86_400
    parts = text.str.extract_groups(_TIME).struct.unnest()
    return parts.select(point=days, comma=days, unit=pl.lit(CLOCK_TIME))


def _read_korean(text: pl.Series) -> pl.DataFrame:
    def group(power: int) -> pl.Expr:
        """Null if it is there but makes no sense."""
        written = pl.col(f"e{power}").fill_null("0")
        parts = written.str.extract_groups(_KOREAN_GROUP).struct
        figures = [parts[f"e{n}"].str.replace_all(",", "") + f"e{power + n}" for n in range(4)]
        total = pl.sum_horizontal(figure.cast(pl.Float64) for figure in figures)
        return pl.when(written.str.contains(_KOREAN_GROUP)).then(total)

    sign = pl.when(pl.col("sign").is_null()).then(1).otherwise(-1)
    # In a price list, 3억 5,000 leaves out the 만.
    has_no_myriads = pl.col("e4").is_null() & pl.col("counter").is_null()
    is_clear = ~(has_no_myriads & pl.col("e0").is_not_null())
    has_group = pl.coalesce("e12", "e8", "e4", "e0").is_not_null()
    value = pl.when(has_group & is_clear).then(sign * (group(12) + group(8) + group(4) + group(0)))
    parts = text.str.replace_all(" ", "").str.extract_groups(_KOREAN).struct.unnest()
    return parts.select(point=value, comma=value, unit="만" + pl.col("counter").fill_null(""))


def _read_with_unit(text: pl.Series) -> pl.DataFrame:
    if text.str.contains(_CURRENCY).any():
        for words, power in _MULTIPLES.items():
            multiple = f"([0-9]) ?(?i:{words})"
            text = text.str.replace(f"({_CURRENCY}[-0-9., ]*){multiple}$", f"${{1}}${{2}}e{power}")
            text = text.str.replace(f"{multiple} ({_CURRENCY})$", f"${{1}}e{power}${{2}}")
    text = text.str.replace(
        r"^([^()\d]*)\( ?([^()]*?) ?\)([^()\d]*)$", "-${1}${2}${3}"
    ).str.replace(r"^(.*[0-9]) ?-$", "-${1}")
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
