"""What differs between databases. In a template, `x` is the value and `spaces` is SPACES."""

from dataclasses import dataclass
from typing import Literal

from foldwise.errors import InputError
from foldwise.export.spellings import SPACES
from foldwise.notes import listed
from foldwise.tables.reading.spellings import WHOLE_NUMBER, ZERO_DECIMALS


@dataclass(frozen=True)
class Dialect:
    name: str  # SQLGlot's
    text: str
    number: str  # of a cell that `is_number` has not taken; NULL or an error if it is none
    microseconds: str  # since 1970 in UTC; whole, so that the days round as in `predict`
    trim: str
    without_zero_decimals: str
    compose: str = ""
    is_number: str = ""  # a quick test that spares a number the comparison with words
    # translate: by a list of letters, whatever the locale. ascii: LOWER knows only A to Z.
    lower_case: Literal["translate", "ascii", "unicode"] = "translate"
    casts_literals: bool = False  # 1.5e0 would be a decimal
    # Keeps the planner from pasting a subquery's expressions into each place that uses them.
    fence: str = ""
    most_columns: int | None = None
    longest_name: int | None = None  # in bytes
    not_in_names: str = ""


_CODE = f"^({WHOLE_NUMBER}){ZERO_DECIMALS}$".replace("(?:", "(")
_SPACE_CALLS = " || ".join(f"CHR({ord(space)})" for space in SPACES)
_NUMERAL = "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$"
_ZONE = "':[0-9.]+ ?(Z|UTC|[-+][0-9:]+) *$'"
# Going through text makes a time without an offset UTC, whatever the connection's time zone.
_EPOCH = """ROUND(1000000 * CASE WHEN {has_zone}
    THEN DATE_PART('epoch', CAST(CAST(x AS TEXT) AS TIMESTAMPTZ))
    ELSE DATE_PART('epoch', CAST(CAST(x AS TEXT) AS TIMESTAMP)) END)"""

_ALL = [
    Dialect(
        "sqlite",
        text="CAST(x AS TEXT)",
        number="NULL",
        # Text equals a number only if all of it reads as that number.
        is_number="TYPEOF(x) = 'integer' OR CAST(x AS REAL) = x",
        # SQLite rounds times to milliseconds, so the fraction of a second is read apart.
        microseconds="""ROUND(1000000 * CASE WHEN SUBSTR(x, 5, 1) <> '-' THEN NULL
            WHEN SUBSTR(x, 20, 1) = '.'
            THEN STRFTIME('%s', SUBSTR(x, 1, 19) || LTRIM(SUBSTR(x, 20), '.0123456789'))
                + CAST(SUBSTR(x, 20) AS REAL)
            ELSE STRFTIME('%s', x) END)""",
        trim=f"TRIM(x, CHAR({', '.join(str(ord(space)) for space in SPACES)}))",
        without_zero_decimals="""CASE WHEN RTRIM(x, '0') = CAST(x AS INTEGER) || '.'
            AND x LIKE '%0' AND NOT x LIKE '%.000'
            THEN CAST(CAST(x AS INTEGER) AS TEXT) ELSE x END""",
        lower_case="ascii",
        fence="LIMIT -1 OFFSET 0",
        most_columns=2000,
    ),
    Dialect(
        "duckdb",
        text="CAST(x AS TEXT)",
        number="NULL",
        is_number="ISFINITE(TRY_CAST(x AS DOUBLE))",
        microseconds=_EPOCH.format(has_zone=f"REGEXP_MATCHES(CAST(x AS TEXT), {_ZONE})"),
        trim=f"TRIM(x, {_SPACE_CALLS})",
        without_zero_decimals=rf"REGEXP_REPLACE(x, '{_CODE}', '\1')",
        compose="NFC_NORMALIZE(x)",
    ),
    Dialect(
        "postgres",
        text="CAST(x AS TEXT)",
        number="CAST(x AS DOUBLE PRECISION)",
        microseconds=_EPOCH.format(has_zone=f"CAST(x AS TEXT) ~ {_ZONE}"),
        trim=f"TRIM(x, {_SPACE_CALLS})",
        without_zero_decimals=rf"REGEXP_REPLACE(x, '{_CODE}', '\1')",
        compose="NORMALIZE(x, NFC)",
        casts_literals=True,
        fence="OFFSET 0",
        most_columns=1664,
        longest_name=63,
    ),
    Dialect(
        "mysql",
        # The default collations would take e for é.
        text="CONVERT(x USING utf8mb4) COLLATE utf8mb4_bin",
        number=f"CASE WHEN REGEXP_LIKE(x, '{_NUMERAL}') THEN CAST(x AS DOUBLE) END",
        microseconds="TIMESTAMPDIFF(MICROSECOND, '1970-01-01', x)",
        trim=f"REGEXP_REPLACE(x, '^[{SPACES}]+|[{SPACES}]+$', '')",
        without_zero_decimals=f"REGEXP_REPLACE(x, '{_CODE}', '$1')",
        lower_case="unicode",
        fence="LIMIT 18446744073709551615",
    ),
    Dialect(
        "bigquery",
        text="CAST(x AS STRING)",
        number="CAST(x AS FLOAT64)",
        microseconds="UNIX_MICROS(CAST(x AS TIMESTAMP))",
        trim="TRIM(x, spaces)",
        without_zero_decimals=rf"REGEXP_REPLACE(x, '{_CODE}', '\\1')",
        compose="NORMALIZE(x, NFC)",
        not_in_names='!"$()*,./;?@[\\]^`{}~',
    ),
    Dialect(
        "snowflake",
        text="CAST(x AS VARCHAR)",
        number="CAST(x AS DOUBLE)",
        microseconds="DATE_PART(EPOCH_MICROSECOND, CAST(x AS TIMESTAMP_TZ))",
        trim="TRIM(x, spaces)",
        without_zero_decimals=rf"REGEXP_REPLACE(x, '{_CODE}', '\\1')",
        casts_literals=True,
    ),
    Dialect(
        "spark",
        text="CAST(x AS STRING)",
        number="CAST(x AS DOUBLE)",
        microseconds="UNIX_MICROS(CAST(x AS TIMESTAMP))",
        trim="TRIM(spaces FROM x)",
        without_zero_decimals=f"REGEXP_REPLACE(x, '{_CODE}', '$1')",
    ),
]
DIALECTS = {dialect.name: dialect for dialect in _ALL}


def find_dialect(name: str) -> Dialect:
    key = name.strip().lower().replace("postgresql", "postgres")
    if key not in DIALECTS:
        choices = listed(list(DIALECTS), len(DIALECTS), last="or")
        raise InputError(f"There is no SQL export for '{name}'. --dialect takes {choices}.")
    return DIALECTS[key]
