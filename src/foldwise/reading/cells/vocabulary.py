"""The words that mean missing, and those that name a unit."""

import re
from collections.abc import Sequence

# Trimmed from both ends of a cell: white space, and the invisible marks that exports leave.
PADDING = " \t\r\n\f\v\0\x85\xa0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"

_EXCEL_ERRORS = {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
_EXCEL_ERRORS |= {"#SPILL!", "#CALC!", "#NV", "#WERT!", "#VALEUR!", "#N/D"}

# Missing even among labels, where "Na", "Nan" and "None" are words; so case matters here.
MISSING_LABELS = frozenset(
    {"", "NA", "N/A", "n/a", "N/a", "NaN", "nan", "NaT", "<NA>", "NULL", "null", "Null"}
    | {"(null)", "\\N", "?", "-", *_EXCEL_ERRORS}
)
# Missing among numbers, dates and booleans, in lower case.
MISSING_VALUES = frozenset(
    {spelling.lower() for spelling in MISSING_LABELS}
    | {"none", "nil", "n.a.", "n.a", "#na", "-nan", "missing", "(blank)", ".", "..", "...", "--"}
    | {"---", "–", "—", "−", "－", "…", "결측", "없음", ":", ": c", ": u", ": z"}
)

WHOLE_NUMBER = "-?(?:0|[1-9][0-9]*)"
# After a whole number, these show a code that has been through a float. 125.000 may be thousands.
ZERO_DECIMALS = "[.](?:0|00|00000*)"

POINT_CURRENCIES = ("$", "US$", "£", "¥", "₩", "\\", "₹", "원", "円", "元", "USD", "GBP", "KRW")
CURRENCIES = (*POINT_CURRENCIES, "€", "R$", "₽", "₺", "EUR", "JPY", "CNY", "CHF", "kr", "zł")
SAME_UNIT = {"₩": "원", "\\": "원", "KRW": "원", "US$": "$", "USD": "$", "EUR": "€", "GBP": "£"}
_SYNONYMS = """
    lb=lbs mL=ml=cc L=l s=sec=초 min=분 h=hr=hrs=hours=시간 days=day months=개월 세=살
    years=year=yr=yrs ft2=sqft
"""
SAME_UNIT |= {word: line.split("=")[0] for line in _SYNONYMS.split() for word in line.split("=")}
# The power of ten that a suffix stands for.
KOREAN_SCALES = {"천": 3, "만": 4, "백만": 6, "천만": 7, "억": 8, "십억": 9, "조": 12}
KOREAN_COUNTERS = ("원", "명", "개", "건", "회")
SCALES = {"%": -2, "‰": -3, "만": 4, "억": 8} | {
    scale + counter: power for scale, power in KOREAN_SCALES.items() for counter in KOREAN_COUNTERS
}
# The unit of a time of day or a duration, which is read as days.
CLOCK_TIME = "h:mm"

_MEASURES = """
    mm cm m km μm nm in ft mi m2 m3 cm2 cm3 km2 ft2 sqft ha mg μg g kg t lb lbs oz ml mL l L cc
    ms s sec min h hr hrs hours day days weeks months year years yr yrs °C °F ° km/h m/s mph mpg
    rpm Hz kHz MHz GHz W kW MW kWh hp V mV mA Pa hPa kPa MPa bar psi mmHg kcal kJ ppm ppb dB bpm
    mg/L mg/dL mmol/L g/L kg/m2 kg/m3 KB MB GB TB pcs 평 명 개 세 살 회 건 점 개월 시간 분 초
"""
UNITS = (*CURRENCIES, *SCALES, *_MEASURES.split())


def missing_values(declared: Sequence[str]) -> list[str]:
    """The words, in lower case, that are missing in a column that holds no labels."""
    return sorted(MISSING_VALUES.union(word.lower() for word in declared))


def measure_of(unit: str) -> str:
    """What a number counts once its scale is applied: 만원 gives 원, and ‰ the same as %."""
    if unit not in SCALES:
        return unit
    return "%" if SCALES[unit] < 0 else unit[-1] if unit[-1] in KOREAN_COUNTERS else "원"


def any_of(words: tuple[str, ...]) -> str:
    """A pattern for one of the words, which Python and Polars both take."""
    longest_first = sorted(words, key=len, reverse=True)
    return "(?:" + "|".join(re.escape(word) for word in longest_first) + ")"
