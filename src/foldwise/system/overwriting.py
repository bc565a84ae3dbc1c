"""Which files a user's path stands for, and so what an output may replace and where it may go."""

import glob
import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import takewhile
from pathlib import Path

from foldwise.errors import InputError
from foldwise.system.files import PathLike, check_writable

# How each kind of file that foldwise writes begins.
MODEL = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"format":\s*"foldwise-model"')
PAGE = re.compile(rb'(?s).{0,200}<meta name="generator" content="foldwise')
SPLITS = re.compile(rb"row,part\r?\n\d+,")
HELD_OUT = re.compile(rb"row,part,prediction(?:,.*)?\r?\n|row,part,prediction,\"?probability")
LOSSES = re.compile(rb'\s*\{\s*"format":\s*"foldwise-losses"')

_Identity = tuple[int, int]


@dataclass(frozen=True)
class FilesRead:
    """What was read, so that no output replaces it or is taken for part of it next time."""

    files: tuple[Path, ...] = ()
    redirected: _Identity | None = None  # the file behind standard input
    root: Path | None = None  # of a folder or glob
    pattern: tuple[str, ...] = ()  # below the root

    @classmethod
    def of(cls, data: object = None, files: Iterable[Path] = ()) -> "FilesRead":
        """`data` is as the user gave it. `files` are any others that are known to be read."""
        known = tuple(file.absolute() for file in files)
        if not isinstance(data, str | os.PathLike):
            return cls(known)
        if data == "-":
            with suppress(OSError, ValueError):
                return cls(known, _identity(sys.stdin.fileno()))
            return cls(known)
        path = user_path(data)
        if os.path.isdir(path):  # noqa: PTH112  Path.is_dir raises on a name that is too long
            return cls(known, root=path.resolve())
        if _identity(path) or not glob.has_magic(str(path)):
            return cls((*known, path.absolute()))
        root = glob_root(path)
        return cls(known, root=root.resolve(), pattern=path.relative_to(root).parts)

    def protect(self, out: PathLike) -> None:
        """Refuse a file that cannot be written, or whose writing would harm an input."""
        target = check_writable(out)
        identity = _identity(target)
        if identity and identity in (self.redirected, *map(_identity, self.files)):
            raise InputError.saying(
                "Writing {out} would replace a file that is being read. Choose another --out.",
                out=out,
            )
        unfollowed = Path(out).parent.resolve() / Path(out).name  # in case it is a link
        if self._would_read(target) or self._would_read(unfollowed):
            raise InputError.saying(
                "Writing {out} would put it among the data files that are being read, where "
                "the next run would take it for data. Choose an --out outside them.",
                out=out,
            )

    def _would_read(self, file: Path) -> bool:
        if self.root is None or not file.is_relative_to(self.root):
            return False
        parts = file.relative_to(self.root).parts
        return not any(map(is_bookkeeping, parts)) and _matches(parts, self.pattern)


def user_path(name: PathLike) -> Path:
    """With ~ expanded. `Path.expanduser` would raise on "~name.csv"."""
    return Path(os.path.expanduser(os.fsdecode(name)))  # noqa: PTH111


def glob_root(pattern: Path) -> Path:
    return Path(*takewhile(lambda part: not glob.has_magic(part), pattern.parts))


def is_bookkeeping(part: str) -> bool:
    """Whether a file or folder of this name, such as _SUCCESS, is passed over among data files."""
    return part.startswith((".", "_")) and "=" not in part and part != ".."


def _matches(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether a glob matches this path or a folder above it."""
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or _matches(parts[1:], pattern)
    return fnmatch(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def _identity(file: Path | int) -> _Identity | None:
    """The same for every name and link of one file."""
    try:
        status = os.stat(file)  # noqa: PTH116  it may be a descriptor
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def is_ours(path: Path, kind: re.Pattern[bytes]) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return bool(kind.match(file.read(1024)))
    return False


def refuse_foreign(path: PathLike, kind: re.Pattern[bytes] | None) -> None:
    """Refuse to replace anything but an empty file, or foldwise's own of this kind."""
    file = check_writable(path)
    if file.exists() and file.stat().st_size and not (kind and is_ours(file, kind)):
        raise InputError.saying(
            "{path} exists, and foldwise did not write it. Move it, or choose another --out.",
            path=path,
        )
