"""The one door for tables: tell what the data is, and hand it to its reader."""

import glob
import os
import re
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import polars as pl

from foldwise.errors import InputError, reason_of
from foldwise.messages import joined, say
from foldwise.reading.contents import Contents
from foldwise.reading.delimited.csv_reader import read_delimited
from foldwise.reading.formats import columnar, other_files
from foldwise.reading.formats.dask_frames import hash_recipe, is_dask_frame, read_dask
from foldwise.reading.formats.excel import read_excel
from foldwise.reading.formats.frames import hash_pieces, read_frame
from foldwise.reading.formats.json_lines import read_json
from foldwise.reading.formats.statistical import find_catalog, read_statistical, statistical_format
from foldwise.reading.raw import RawTable
from foldwise.reading.read_options import ReadOptions
from foldwise.reading.storage.keepers import LocalKeeper, Workers
from foldwise.reading.storage.unpacking import (
    Stamp,
    as_utf8,
    encoding_note,
    gunzip,
    hash_files,
    spool,
)
from foldwise.system.files import Scratch
from foldwise.system.overwriting import glob_root, is_bookkeeping, user_path

_JSON = re.compile(rb'(?:\xef\xbb\xbf)?(?:(?://|#).*\n)*\s*(\[\s*)?\{\s*["}]')


@contextmanager
def open_table(
    data: Any,
    options: ReadOptions | None = None,
    workers: Workers | None = None,
    *,
    once: bool = False,
) -> Iterator[RawTable]:
    """Open a file, folder, glob, "-" or table in memory. Temporary files last as long as this.

    `once` says that each partition will be loaded only once.
    """
    options = options or ReadOptions()
    with closing(Scratch()) as scratch:
        name, local = "table", LocalKeeper(options.memory_limit, scratch, once=once)
        files: list[Path] = []
        if isinstance(data, str | os.PathLike):
            try:
                name, contents, stamps = _read_path(os.fsdecode(data), options, local, workers)
            except OSError as error:
                raise InputError.saying(
                    "Cannot read {path}: {reason}.", path=data, reason=reason_of(error)
                ) from error
            fingerprint = partial(hash_files, stamps)
            files = [stamp.path for stamp in stamps] + (_behind_stdin() if data == "-" else [])
        elif is_dask_frame(data):
            contents, fingerprint = read_dask(data, workers), partial(hash_recipe, data)
        else:
            lazy = isinstance(data, pl.LazyFrame)
            contents = _read_lazy(data, options, scratch) if lazy else read_frame(data, options)
            fingerprint = partial(hash_pieces, contents.pieces, contents.schema)
            files = _scanned_by(data) if lazy else []
        keeper = contents.totals.body.keeper if contents.totals else local
        holder = None if once or workers else local
        yield RawTable(name, files, cache(fingerprint), contents, options, keeper, holder)


def _behind_stdin() -> list[Path]:
    """A name for the file that standard input is redirected from, where the system has one."""
    with suppress(OSError):
        if (path := Path(f"/dev/fd/{sys.stdin.fileno()}")).is_file():
            return [path]
    return []


def _scanned_by(frame: pl.LazyFrame) -> list[Path]:
    """The files in its plan, as far as Polars tells: it has no public way to list them."""
    files: list[Path] = []
    with suppress(AttributeError, pl.exceptions.PolarsError):
        plan: Any = frame._ldf.visit()
        waiting = [plan.get_node()]
        while waiting:
            plan.set_node(waiting.pop())
            waiting += plan.get_inputs()
            with suppress(NotImplementedError, ValueError):
                files += map(Path, getattr(plan.view_current_node(), "paths", []))
    return [file.absolute() for file in files if file.is_file()]


def _read_lazy(frame: pl.LazyFrame, options: ReadOptions, scratch: Scratch) -> Contents:
    with scratch.new_file(pl.exceptions.ComputeError) as path:
        try:
            frame.sink_parquet(path, compression="lz4", statistics=False, row_group_size=32_768)
        except pl.exceptions.PolarsError as error:
            if "os error 28" in str(error):
                raise
            raise InputError.saying(
                "The LazyFrame cannot be computed: {reason}", reason=str(error)
            ) from error
    contents = columnar.read_columnar({path: ""}, "Parquet", options, scratch)
    return replace(contents, description="LazyFrame")


def _read_path(
    text: str, options: ReadOptions, local: LocalKeeper, workers: Workers | None
) -> tuple[str, Contents, list[Stamp]]:
    path = user_path(text)
    name = path.absolute().name
    if text == "-":
        name, path = "stdin", spool(sys.stdin.buffer, local.scratch)
    elif not text or "\0" in text:
        raise InputError.saying("{name!r} is not the name of a file.", name=text)
    elif path.is_dir() or not path.exists():
        root, paths = _find_files(path)
        name = str(root.absolute().name / path.relative_to(root))
        if len(paths) > 1 or _columnar_format(paths[0]):
            contents = _read_files(root, paths, options, local.scratch)
            return name, contents, [Stamp.of(file) for file in paths]
        name, path = paths[0].name, paths[0]
    elif not path.is_file():
        with path.open("rb") as stream:
            path = spool(stream, local.scratch)
    catalog = find_catalog(path) if statistical_format(_signature(path)) == "SAS" else None
    stamps = [Stamp.of(file) for file in (path, catalog) if file]
    return name, _read_file(path, name, options, local, workers, catalog), stamps


def _find_files(path: Path) -> tuple[Path, list[Path]]:
    """The data files of a folder or pattern in natural order, and the folder that they share."""
    if path.is_dir():
        root, matches = path, [path]
    elif glob.has_magic(str(path)):
        root = glob_root(path)
        matches = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    else:
        raise InputError.saying(
            "There is no file {path}. Check the name and the current folder.", path=path
        )
    files = {
        file
        for match in matches
        for file in (match.rglob("*") if match.is_dir() else [match])
        if file.is_file() and not any(map(is_bookkeeping, file.relative_to(root).parts))
    }
    other_files.refuse_logged_tables(files)
    tables = {file for file in files if file.suffix == ".parquet" or _columnar_format(file)}
    # Beside Parquet, a README is no part of the data; a damaged part must not pass unseen.
    notes = {file for file in files - tables if file.suffix in (".md", ".txt", ".json", ".crc")}
    files -= notes if tables else set()
    if not files:
        raise InputError.saying("There are no data files in {path}. Check the name.", path=path)

    def natural(file: Path) -> list[str]:
        return [re.sub(r"\d+", lambda digits: digits[0].zfill(24), str(file)), str(file)]

    return root, sorted(files, key=natural)


def _signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def _columnar_format(path: Path) -> columnar.Format | None:
    start = _signature(path)
    # A CSV's first column may be called PAR1 too, but no text follows in Parquet.
    if start.startswith(b"PAR1") and start[4:5] not in b",;|\t\r\n _0123456789":
        return "Parquet"
    return "Arrow" if start.startswith(b"ARROW1\0") else None


def _read_files(root: Path, paths: list[Path], options: ReadOptions, scratch: Scratch) -> Contents:
    names = {path: str(path.relative_to(root)) for path in paths}
    for path, name in names.items():
        if _columnar_format(path) is None:
            raise InputError.saying(
                "{name} is not a Parquet file. A folder or pattern must hold only Parquet; "
                "pass any other file by itself.",
                name=name,
            )
    return columnar.read_columnar(
        names, _columnar_format(paths[0]) or "Parquet", options, scratch, root
    )


def _read_file(
    path: Path,
    name: str,
    options: ReadOptions,
    local: LocalKeeper,
    workers: Workers | None,
    catalog: Path | None,
) -> Contents:
    details: list[str] = []
    if _signature(path).startswith(b"\x1f\x8b"):
        path, details = gunzip(path, name, local.scratch), [say("gzipped")]
    start = _signature(path)
    other_files.refuse_other_binary(path, name, start)
    other_files.refuse_markup(name, start)
    if start.startswith((other_files.ZIP, other_files.COMPOUND)):
        return read_excel(path, name, options, local)
    if options.sheet is not None:
        raise InputError.saying("--sheet is for Excel workbooks, and {name} is not one.", name=name)
    file_format = _columnar_format(path)
    stream = start.startswith(b"\xff\xff\xff\xff")
    if stream or (file_format == "Arrow" and columnar.has_pandas_categories(path)):
        return columnar.load_arrow(path, name, options, stream=stream)
    if file_format:
        return columnar.read_columnar({path: name}, file_format, options, local.scratch)
    if program := statistical_format(start):
        return read_statistical(path, name, program, options, catalog)

    path, encoding = as_utf8(path, name, options.encoding, local.scratch)
    other_files.refuse_markup(name, _signature(path))
    stamp = Stamp.of(path)
    local.expect(stamp.size)
    if json := _JSON.match(_signature(path)):
        contents = read_json(path, bool(json[1]), options, local)
    else:
        keeper = workers if workers and workers.agree(stamp.holds) else local
        contents = read_delimited(stamp, options, keeper)
    notes = list(contents.notes)
    if encoding:
        details.append(encoding)
        notes.insert(0, encoding_note(name, encoding, is_given=bool(options.encoding)))
    return replace(
        contents, description=joined([contents.description, *details], ", "), notes=notes
    )
