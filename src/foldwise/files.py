"""Writing files so that a failure leaves what was there, and no temporary file behind."""

import os
import secrets
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from foldwise.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block succeeds."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    scratch = target.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            if target.exists():
                scratch.chmod(target.stat().st_mode)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


class Scratch:
    """A temporary folder, made when it is first needed."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._lock = threading.Lock()

    @contextmanager
    def new_file(self, failure: type[Exception] = OSError) -> Iterator[Path]:
        """Yield a path to write to, and explain an OSError or a library's own `failure`."""
        try:
            with self._lock:
                self._folder = self._folder or Path(tempfile.mkdtemp(prefix="foldwise-")).resolve()
            yield self._folder / secrets.token_hex(8)
        except (OSError, failure) as error:
            raise InputError(
                f"Cannot write temporary files in {tempfile.gettempdir()}: {error}. If that disk "
                "is full, free some space or set TMPDIR to a folder on a larger one."
            ) from error

    def close(self) -> None:
        if self._folder is not None:
            shutil.rmtree(self._folder, ignore_errors=True)
