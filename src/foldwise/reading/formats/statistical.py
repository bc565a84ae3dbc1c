"""The data files of Stata, SPSS and SAS, which are loaded whole."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from foldwise.errors import InputError, import_extra
from foldwise.reading.cells.converting import convert
from foldwise.reading.cells.dates import MICROSECONDS_A_DAY
from foldwise.reading.cells.value_labels import ValueLabels
from foldwise.reading.contents import Contents
from foldwise.reading.formats.arrow_types import month_starts
from foldwise.reading.formats.frames import read_frame
from foldwise.reading.read_options import ReadOptions
from foldwise.reading.storage.unpacking import encoding_note, find_encoding

# How each program's files begin, and the library's function that reads them.
_FORMATS = {
    "Stata": (rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01[\0\x01]", "read_dta"),
    "SPSS": (rb"\$FL[23]@\(#\)", "read_sav"),
    "SAS": (rb"\0{12}\xc2\xea\x81\x60", "read_sas7bdat"),
    "SAS transport": (rb"HEADER RECORD\*{7}LIB", "read_xport"),
}
_TRANSPORT_RECORD_BYTES = 80
# Files of Stata up to 13 and transport files do not name their encoding.
_NO_ENCODING = rb"[\x68-\x73]|<stata_dta><header><release>117|HEADER RECORD"
_ICONV_NAMES = {"euc_kr": "CP949", "cp949": "CP949", "cp1252": "Windows-1252"}

_SECOND, _DAY = 10**6, MICROSECONDS_A_DAY
_FROM_1960, _FROM_1582 = -3653 * _DAY, -141_428 * _DAY
# Only its display format marks a number as a time. For each: the microseconds in its unit, and
# its origin, which a duration lacks.
_SAS_CLOCKS = {
    r"(DATEAMPM|DATETIME|MDYAMPM|DT[A-Z]+|NLDATM[A-Z]*|(E|B|IS)8601D[NTXZ])[\d.]*": (
        _SECOND,
        _FROM_1960,
    ),
    r"(TIME|TIMEAMPM|TOD|HHMM|MMSS|HOUR|(E|B|IS)8601T[MZ])[\d.]*": (_SECOND, None),
    r"(DATE|DAY|DOWNAME|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|JULIAN|MONNAME|MONTH|MONYY"
    r"|QTRR?|WEEKDAT[EX]|WEEKDAY|WORDDAT[EX]|YEAR|YYMON|NLDATE[A-Z]*|(E|B|IS)8601DA)[\d.]*": (
        _DAY,
        _FROM_1960,
    ),
}
_CLOCKS: dict[str, dict[str, tuple[int, int | None]]] = {
    "Stata": {r"%-?t[cC].*": (1000, _FROM_1960), r"%-?t?d.*": (_DAY, _FROM_1960)},
    "SPSS": {
        r"([AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR)[\d.]*": (_SECOND, _FROM_1582),
        r"[DM]?TIME[\d.]*": (_SECOND, None),
    },
    "SAS": _SAS_CLOCKS,
    "SAS transport": _SAS_CLOCKS,
}
_STATA_MONTHS_IN = {"m": 1, "q": 3, "h": 6}


def statistical_format(start: bytes) -> str | None:
    return next((name for name, (mark, _) in _FORMATS.items() if re.match(mark, start)), None)


def find_catalog(path: Path) -> Path | None:
    """SAS keeps value labels in a file of their own."""
    beside = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]
    return next(filter(Path.is_file, beside), None)


def read_statistical(
    path: Path, name: str, file_format: str, options: ReadOptions, catalog: Path | None
) -> Contents:
    if file_format == "SAS transport" and path.stat().st_size % _TRANSPORT_RECORD_BYTES:
        raise InputError.saying(
            "{name} is a SAS transport file that was cut short. Copy it again.", name=name
        )
    # The library blanks the codes that the file declares missing, and tagged ones such as .a.
    _, reader = _FORMATS[file_format]
    notes = []
    encoding = options.encoding
    if not encoding and (encoding := _encoding(reader, path, name)) and encoding != "UTF-8":
        notes.append(encoding_note(name, encoding, is_given=False))
    frame, header = _read(reader, path, name, encoding, disable_datetime_conversion=True)
    labels = header.variable_value_labels
    if catalog:
        formats = _read("read_sas7bcat", catalog, catalog.name, encoding)[1].value_labels
        labels = {key: formats.get(used, {}) for key, used in header.variable_to_label.items()}
    columns, labelled = {}, {}
    for cells in frame:
        column, text = cells.name, cells.dtype == pl.String
        if text:
            cells = cells.replace("", None)
        elif cells.dtype.is_float():
            # Widened, Stata's float 99.9 would no longer match --na 99.9.
            single = header.readstat_variable_types[column] == "float"
            cells = cells.fill_nan(None).cast(pl.Float32 if single else pl.Float64)
        own = {
            code: label
            for code, label in labels.get(column, {}).items()
            if isinstance(code, str) == text and code == code
        }
        coded = ValueLabels(column, own, (cells if own else cells.clear()).drop_nulls().unique())
        display = header.original_variable_types.get(column) or ""
        if not text and _timed(cells.clear(), display, file_format).dtype.is_temporal():
            if own:
                conversion, found = coded.conversion("number", ())
                cells = convert(cells, conversion, str)
                notes += found
            cells = _timed(cells, display, file_format)
        elif len(coded.values):
            labelled[column] = coded
        columns[column] = cells
    contents = read_frame(columns, options, file_format)
    return replace(contents, notes=[*contents.notes, *notes], value_labels=labelled)


def _encoding(reader: str, path: Path, name: str) -> str | None:
    """That of a file which names none, told as a CSV's is. Latin-1 gives its bytes unchanged."""
    with path.open("rb") as file:
        if not re.match(_NO_ENCODING, file.read(64)):
            return None
    frame, header = _read(reader, path, name, "ISO-8859-1", disable_datetime_conversion=True)
    texts = [*frame.columns, *header.column_labels, header.file_label]
    texts += [label for labels in header.value_labels.values() for label in labels.values()]
    for cells in frame.select(pl.selectors.string()):
        telling = cells.filter(cells.str.contains(r"[^\x00-\x7f]")).unique(maintain_order=True)
        texts.extend(telling.head(100))
    sample = "\n".join([text for text in texts if text and not text.isascii()][:500])
    return _ICONV_NAMES.get(find_encoding(sample.encode("latin-1"), name), "UTF-8")


def _read(reader: str, path: Path, name: str, encoding: str | None, **settings: bool) -> Any:
    library = import_extra("pyreadstat", "readstat")
    try:
        with path.open("rb") as file:
            read = getattr(library, reader)
            return read(file, encoding=encoding, output_format="polars", **settings)
    except (library.ReadstatError, library.PyreadstatError, UnicodeError) as error:
        raise InputError.saying(
            "Cannot read {name}: {reason}. Check that the file is complete; if its text is at "
            "fault, name the encoding with --encoding.",
            name=name,
            reason=str(error),
        ) from error


def _timed(cells: pl.Series, display: str, file_format: str) -> pl.Series:
    """The dates or durations that the numbers stand for, if they do."""
    if period := re.match(r"%-?t([wmqh])", display):
        count = cells.cast(pl.Int64, strict=False)
        if period[1] != "w":
            return month_starts(1960, count * _STATA_MONTHS_IN[period[1]])
        # Stata gives every year 52 weeks, from 1 January.
        new_year = month_starts(1960, count // 52 * 12)
        return (new_year.to_physical() + count % 52 * 7).cast(pl.Date)
    for pattern, (unit, origin) in _CLOCKS[file_format].items():
        if re.fullmatch(pattern, display):
            elapsed = (cells.cast(pl.Float64) * unit).round().cast(pl.Int64, strict=False)
            if origin is None:
                return elapsed.cast(pl.Duration("us"))
            return (elapsed + origin).cast(pl.Datetime("us"))
    return cells
