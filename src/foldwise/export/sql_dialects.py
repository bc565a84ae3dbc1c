"""What differs between databases. In a template, `x` is the value and `spaces` is SPACES."""

from dataclasses import dataclass
from typing import Literal

from foldwise.errors import InputError
from foldwise.export.spellings import NUMERAL, SPACES
from foldwise.notes import listed
from foldwise.reading.cells.vocabulary import WHOLE_NUMBER, ZERO_DECIMALS


@dataclass(frozen=True)
class Dialect:
    """One database: templates of SQL in its own words, and its limits."""

    name: str  # SQLGlot's
    text: str
    is_numeral: str  # whether the cell's text is a plain number
    is_moment: str  # whether the database would read the cell as the date that `predict` reads
    microseconds: str  # since 1970 in UTC; whole, so that the days round as in `predict`
    trim: str
    without_zero_decimals: str
    number: str = "CAST(x AS DOUBLE)"  # of a numeral
    minus_infinity: str = "CAST('-inf' AS DOUBLE)"
    compose: str = ""
    exact_text: str = ""  # the query's own text, so that it equals no other spelling
    is_number: str = ""  # a quick test that spares a number the comparison with words
    is_instant: str = ""  # whether the cell's type has a zone that its text leaves out
    is_text: str = "TRUE"  # of a cell that `is_number` has not taken
    # translate: by a list of letters, whatever the locale. ascii: LOWER knows only A to Z.
    lower_case: Literal["translate", "ascii", "unicode"] = "translate"
    has_booleans: bool = True  # or else a BOOLEAN column holds 1 and 0
    casts_literals: bool = False  # 1.5e0 would be a decimal
    # Keeps the planner from pasting a subquery's expressions into each place that uses them.
    fence: str = ""
    nests_steps: bool = True  # or else lists them in a WITH, for a parser with a shallow stack
    advice_for_shapes: str = ""  # a comment that ends the query
    most_columns: int | None = None
    longest_name: int | None = None  # in bytes
    not_in_names: str = ""  # a pattern
    longest_query: int | None = None  # in bytes
    expands_variables: bool = False  # replaces ${name} before parsing, even inside quotes


_CODE = f"^({WHOLE_NUMBER}){ZERO_DECIMALS}$".replace("(?:", "(")
_SPACE_CALLS = " || ".join(f"CHR({ord(space)})" for space in SPACES)
# A column's own collation may ignore case or accents.
_TRIM_AND_COMPARE_BYTES = f'TRIM(x COLLATE "C", {_SPACE_CALLS})'
# Databases cast more than `predict` reads (1_000, 0x10, today) and guess at 14/03/24, so a cast
# gets only the text that matches one of these patterns.
_DAY = "[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}"
_COMPACT_DAY = "(1[5-9]|2[0-2])[0-9]{6}"
_CLOCK = "[ T]([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?"
_OFFSET = " ?(Z|UTC|[-+][01][0-9](:?[0-5][0-9])?)"
_MOMENT = f"^ *{_DAY}({_CLOCK}({_OFFSET})?)? *$"
_ZONE = "':[0-9.]+ ?(Z|UTC|[-+][0-9:]+) *$'"
# Going through text makes a time without an offset UTC, whatever the connection's time zone.
_EPOCH = """ROUND(1000000 * CASE WHEN {has_zone}
    THEN DATE_PART('epoch', CAST(CAST(x AS TEXT) AS TIMESTAMPTZ))
    ELSE DATE_PART('epoch', CAST(CAST(x AS TEXT) AS TIMESTAMP)) END)"""
# MySQL drops any offset but a full one after seconds, and counts no leap day in the year 0.
_MYSQL_MOMENT = f"^ *(?!0000){_DAY}({_CLOCK}(Z| UTC)?|(?=[^-+]*:..:){_CLOCK}[-+]..:..)? *$"
_MYSQL_TYPE = "JSON_TYPE(JSON_EXTRACT(JSON_ARRAY(x), '$[0]'))"
# The default collations would take e for é, and a for A. utf8mb4_bin lacks newer capitals.
_MYSQL_COLLATION = "COLLATE utf8mb4_0900_bin"
_MYSQL_TEXT = f"CONVERT(x USING utf8mb4) {_MYSQL_COLLATION}"

_ALL = [
    Dialect(
        "sqlite",
        text="CAST(x AS TEXT)",
        # Text equals a number only if all of it reads as that number.
        is_numeral="CAST(x AS REAL) = x",
        is_number="TYPEOF(x) IN ('integer', 'real')",
        # SQLite takes 30 February and 24:30, and moves them to a later day.
        is_moment="""x GLOB '[0-9]*' AND JULIANDAY(x) > 0
            AND DATE(SUBSTR(x, 1, 10), '+0 days') = SUBSTR(x, 1, 10)
            AND (RTRIM(SUBSTR(x, 11)) = '' OR SUBSTR(x, 11) GLOB '[ T][01]*'
                OR SUBSTR(x, 11) GLOB '[ T]2[0-3]*')""",
        # SQLite rounds times to milliseconds, so the fraction of a second is read apart.
        microseconds="""ROUND(1000000 * CASE WHEN SUBSTR(x, 20, 1) = '.'
            THEN STRFTIME('%s', SUBSTR(x, 1, 19) || LTRIM(SUBSTR(x, 20), '.0123456789'))
                + CAST(SUBSTR(x, 20) AS REAL)
            ELSE STRFTIME('%s', x) END)""",
        trim=f"TRIM(x, CHAR({', '.join(str(ord(space)) for space in SPACES)}))",
        without_zero_decimals="""CASE WHEN RTRIM(x, '0') = CAST(x AS INTEGER) || '.'
            AND x LIKE '%0' AND NOT x LIKE '%.000'
            THEN CAST(CAST(x AS INTEGER) AS TEXT) ELSE x END""",
        minus_infinity="-9e999",
        lower_case="ascii",
        has_booleans=False,
        fence="LIMIT -1 OFFSET 0",
        nests_steps=False,
        most_columns=2000,
    ),
    Dialect(
        "duckdb",
        text="CAST(x AS TEXT)",
        is_numeral=f"REGEXP_MATCHES(CAST(x AS TEXT), '{NUMERAL}')",
        is_number="""REGEXP_MATCHES(TYPEOF(x), '^([A-Z]*INT|FLOAT|DOUBLE|DECIMAL|BOOLEAN)')
            AND ISFINITE(TRY_CAST(x AS DOUBLE))""",
        is_moment=f"""TYPEOF(x) = 'DATE' OR TYPEOF(x) LIKE 'TIMESTAMP%'
            OR REGEXP_MATCHES(CAST(x AS TEXT), '{_MOMENT}')""",
        microseconds=_EPOCH.format(has_zone=f"REGEXP_MATCHES(CAST(x AS TEXT), {_ZONE})"),
        trim=_TRIM_AND_COMPARE_BYTES,
        without_zero_decimals=rf"REGEXP_REPLACE(x, '{_CODE}', '\1')",
        compose="NFC_NORMALIZE(x)",
    ),
    Dialect(
        "postgres",
        text="CAST(x AS TEXT)",
        is_text="CAST(PG_TYPEOF(x) AS TEXT) NOT IN ('double precision', 'real', 'numeric')",
        is_numeral=f"CAST(x AS TEXT) ~ '{NUMERAL}' OR CAST(PG_TYPEOF(x) AS TEXT) = 'boolean'",
        # Through text, as a cast from a boolean to a double is refused even where it is not run.
        number="""CASE CAST(PG_TYPEOF(x) AS TEXT)
            WHEN 'boolean' THEN CASE CAST(x AS TEXT) WHEN 'true' THEN 1 ELSE 0 END
            WHEN 'real' THEN CAST(CAST(CAST(x AS TEXT) AS REAL) AS DOUBLE)
            ELSE CAST(CAST(x AS TEXT) AS DOUBLE) END""",
        is_moment=f"""CAST(PG_TYPEOF(x) AS TEXT) ~ '^(date$|timestamp)'
            OR CAST(x AS TEXT) ~ '{_MOMENT}|^{_COMPACT_DAY}$'""",
        microseconds=_EPOCH.format(has_zone=f"CAST(x AS TEXT) ~ {_ZONE}"),
        trim=_TRIM_AND_COMPARE_BYTES,
        without_zero_decimals=rf"REGEXP_REPLACE(x, '{_CODE}', '\1')",
        compose="NORMALIZE(x, NFC)",
        casts_literals=True,
        fence="OFFSET 0",
        advice_for_shapes="SET jit = off first: compiling this can take far longer than running it",
        most_columns=1664,
        longest_name=63,
    ),
    Dialect(
        "mysql",
        # A BIT would be converted to its bytes, not its digits.
        text=f"""CONVERT(CASE WHEN {_MYSQL_TYPE} = 'BIT' THEN CAST(x AS UNSIGNED)
            ELSE CONVERT(x USING utf8mb4) END USING utf8mb4) {_MYSQL_COLLATION}""",
        is_numeral=f"REGEXP_LIKE({_MYSQL_TEXT}, '{NUMERAL}')",
        is_number=f"{_MYSQL_TYPE} IN ('INTEGER', 'DOUBLE', 'DECIMAL', 'BIT')",
        # Cast directly, an ENUM gives its position.
        number=f"CAST({_MYSQL_TEXT} AS DOUBLE)",
        is_moment=f"REGEXP_LIKE({_MYSQL_TEXT}, '{_MYSQL_MOMENT}|^{_COMPACT_DAY}$')",
        microseconds=f"TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {_MYSQL_TEXT})",
        trim=f"REGEXP_REPLACE(x, '^[{SPACES}]+|[{SPACES}]+$', '')",
        without_zero_decimals=f"REGEXP_REPLACE(x, '{_CODE}', '$1')",
        exact_text=_MYSQL_TEXT,
        minus_infinity="NULL",  # it has none
        lower_case="unicode",
        has_booleans=False,
        fence="LIMIT 18446744073709551615",
        most_columns=1017,  # of an InnoDB table, which a step becomes when it outgrows memory
    ),
    Dialect(
        "bigquery",
        text="CAST(x AS STRING)",
        is_text="""FORMAT('%T', x) LIKE '"%'""",
        is_numeral=f"REGEXP_CONTAINS(CAST(x AS STRING), '{NUMERAL}')",
        is_moment=f"REGEXP_CONTAINS(CAST(x AS STRING), '{_MOMENT}')",
        microseconds="UNIX_MICROS(CAST(x AS TIMESTAMP))",
        trim="TRIM(x, spaces)",
        without_zero_decimals=rf"REGEXP_REPLACE(x, '{_CODE}', '\\1')",
        compose="NORMALIZE(x, NFC)",
        not_in_names=r'[!"$()*,./;?@[\\\]^`{}~]+',
        most_columns=10_000,
        longest_query=1_000_000,
    ),
    Dialect(
        "snowflake",
        text="CAST(x AS VARCHAR)",
        is_text="IS_VARCHAR(TO_VARIANT(x))",
        is_numeral=f"REGEXP_LIKE(CAST(x AS VARCHAR), '{NUMERAL}')",
        is_moment=f"REGEXP_LIKE(CAST(x AS VARCHAR), '{_MOMENT}')",
        microseconds="DATE_PART(EPOCH_MICROSECOND, CAST(x AS TIMESTAMP_TZ))",
        trim="TRIM(x, spaces)",
        without_zero_decimals=rf"REGEXP_REPLACE(x, '{_CODE}', '\\1')",
        casts_literals=True,
    ),
    Dialect(
        "spark",
        text="CAST(x AS STRING)",
        is_numeral=f"CAST(x AS STRING) RLIKE '{NUMERAL}'",
        is_number="TYPEOF(x) = 'boolean'",
        is_text="TYPEOF(x) RLIKE 'string|char'",
        is_instant="TYPEOF(x) = 'timestamp'",
        is_moment=f"CAST(x AS STRING) RLIKE '{_MOMENT}'",
        microseconds="UNIX_MICROS(CAST(x AS TIMESTAMP))",
        trim="TRIM(spaces FROM x)",
        without_zero_decimals=f"REGEXP_REPLACE(x, '{_CODE}', '$1')",
        not_in_names="[$](?=[{])",
        expands_variables=True,
    ),
]
DIALECTS = {dialect.name: dialect for dialect in _ALL}


def find_dialect(name: str) -> Dialect:
    key = name.strip().lower().replace("postgresql", "postgres")
    if key not in DIALECTS:
        choices = listed(list(DIALECTS), len(DIALECTS), last="or")
        raise InputError.saying(
            "There is no SQL export for '{name}'. --dialect takes {choices}.",
            name=name,
            choices=choices,
        )
    return DIALECTS[key]
