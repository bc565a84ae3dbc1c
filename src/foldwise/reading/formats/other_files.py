"""Files and folders that cannot be read as a table: what they are, and what to do."""

import mmap
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path

from foldwise.errors import InputError
from foldwise.messages import Message, say, sentences

ZIP, COMPOUND = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

_COPY = say("Copy its table into a spreadsheet, and save that as .xlsx or CSV.")
_EXPORT = say("Export the table as CSV or Parquet.")
_RESAVE = say("If a spreadsheet opens it, save it from there as .xlsx or CSV.")
_UNPACK = say("Unpack it, and pass the table inside.")
_BINARY = {
    rb"%PDF-\d": (say("a PDF document"), _COPY),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a.{0,8}\0|II\*\0|MM\0\*|RIFF....WEBP|BM....\0{4}"
    rb"|\0...ftyp(hei|avif)": (say("an image"), say("Pass the data as CSV, Excel or Parquet.")),
    rb"\{\\rtf": (say("an RTF document"), _COPY),
    rb"SQLite format 3\0": (say("an SQLite database"), _EXPORT),
    rb".{8}DUCK.\0": (say("a DuckDB database"), _EXPORT),
    rb"\0\x01\0\0Standard (Jet|ACE)": (say("an Access database"), _EXPORT),
    rb"\x80[\x02-\x05]": (
        say("a Python pickle"),
        sentences(say("Opening one can run code."), _EXPORT),
    ),
    rb"RD[ABX][23]\n|[BX]\n\0\0\0[\x02\x03]": (say("an R data file (RDS or RData)"), _EXPORT),
    rb"\x93NUMPY": (say("a NumPy array"), _EXPORT),
    rb"\x89HDF\r\n": (say("an HDF5 file"), _EXPORT),
    rb"MATLAB \d\.\d MAT-file": (say("a MATLAB file"), _EXPORT),
    rb"Obj\x01": (say("an Avro file"), _EXPORT),
    rb"ORC.{0,16}[\0-\x08]": (say("an ORC file"), _EXPORT),
    rb"FEA1\0": (say("a Feather file of version 1"), _EXPORT),
    rb"\0{12}\xc2\xea\x81\x63": (say("a SAS catalog"), say("Pass the .sas7bdat file.")),
    rb"\*\*COMPRESSED\*\* ": (say("a SAS CPORT file"), say("Save it as .sas7bdat.")),
    rb"Rar!\x1a\x07|7z\xbc\xaf|.{257}ustar[\0 ]": (say("an archive"), _UNPACK),
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|\x1f\x8b": (
        say("a file that is compressed in a way other than one gzip"),
        say("Unpack it first."),
    ),
}
_MARKUP = {
    rb"(<\?xml[^>]*>\s*)?<(!doctype html|html|head|meta|body|table|div|style)[\s>]"
    rb"|MIME-Version:": (say("an HTML page"), _RESAVE),
    rb"<\?xml|<\w+(:\w+)?\s+xmlns": (say("an XML document"), _RESAVE),
}
_ZIP_MEMBERS = {
    "word/document.xml": (say("a Word document"), _COPY),
    "ppt/presentation.xml": (say("a PowerPoint presentation"), _COPY),
    "Contents/content.hpf": (say("an HWP document"), _COPY),
    "Index/Document.iwa": (
        say("a Numbers, Pages or Keynote document"),
        say("Export it as .xlsx or CSV."),
    ),
}
_COMPOUND_STREAMS = {
    "EncryptedPackage": (
        say("a workbook that is protected by a password"),
        say("Save a copy without one."),
    ),
    "WordDocument": (say("a Word document"), _COPY),
    "PowerPoint Document": (say("a PowerPoint presentation"), _COPY),
    "HwpSummaryInformation": (say("an HWP document"), _COPY),
}
_TABLE_LOGS = {
    "_delta_log": (say("a Delta table"), "polars.scan_delta"),
    "metadata/*.metadata.json": (say("an Iceberg table"), "polars.scan_iceberg"),
    ".hoodie": (say("a Hudi table"), say("a Hudi reader")),
}


def refuse_other_binary(path: Path, name: str, start: bytes) -> None:
    if start.startswith(ZIP):
        _refuse(name, _other_zip(path))
    elif start.startswith(COMPOUND):
        _refuse(name, _other_compound(path))
    for signature, found in _BINARY.items():
        if re.match(signature, start, re.DOTALL):
            _refuse(name, found)


def refuse_markup(name: str, start: bytes) -> None:
    """Web sites often serve HTML or XML under the name of a workbook."""
    start = re.sub(rb"(?s)<!--.*?-->", b"", start).removeprefix(b"\xef\xbb\xbf").lstrip()
    for signature, found in _MARKUP.items():
        if re.match(signature, start, re.IGNORECASE):
            _refuse(name, found)


def refuse_logged_tables(files: Iterable[Path]) -> None:
    """Such a table keeps its deleted and replaced rows on disk, and only its log tells which."""
    folders = {folder.resolve() for folder in {file.parent for file in files}}
    for folder in sorted(folders.union(*(folder.parents for folder in folders))):
        for log, (kind, reader) in _TABLE_LOGS.items():
            if any(folder.glob(log)):
                raise InputError.saying(
                    "{folder} is {kind}, whose files may still hold rows that were "
                    "deleted or replaced. Read it with {reader} and pass the frame, or save "
                    "that frame as Parquet in another folder.",
                    folder=folder,
                    kind=kind,
                    reader=reader,
                )


def _refuse(name: str, found: tuple[Message, Message] | None) -> None:
    if found:
        fault = say("{name} is {kind}, so foldwise cannot read it.", name=name, kind=found[0])
        raise InputError(sentences(fault, found[1]))


def _other_zip(path: Path) -> tuple[Message, Message] | None:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return None  # The workbook reader explains the damage.
    if "content.xml" in members:
        with path.open("rb") as file:
            other = re.search(rb"opendocument\.(text|presentation)", file.read(128))
        return (say("an OpenDocument text or presentation"), _COPY) if other else None
    for member, found in _ZIP_MEMBERS.items():
        if member in members:
            return found
    workbook = any(member.lower().startswith(("xl/", "xl\\")) for member in members)
    return None if workbook else (say("a zip archive"), _UNPACK)


def _other_compound(path: Path) -> tuple[Message, Message] | None:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:

        def has(stream: str) -> bool:
            return content.find(f"{stream}\0".encode("utf-16-le")) >= 0

        if has("Workbook"):
            return None
        return next((found for stream, found in _COMPOUND_STREAMS.items() if has(stream)), None)
