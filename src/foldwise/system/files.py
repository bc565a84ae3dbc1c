"""Writing files so that a failure leaves what was there, and no temporary file behind."""

import atexit
import os
import secrets
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from foldwise.errors import InputError, reason_of
from foldwise.messages import say, sentences

PathLike = str | os.PathLike[str]
Writer = Callable[[Path], object]

_REMOVAL_ROUNDS = 20


@contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError.saying(
            "Cannot write {path}: {reason}.", path=path, reason=reason_of(error)
        ) from error


def check_writable(path: PathLike) -> Path:
    """The file that `path` leads to, unless it is already plain that it cannot be written."""
    target = Path(os.path.realpath(path))
    with _writing(path):
        if Path(path).exists() and not target.is_file():
            raise InputError.saying(
                "Cannot write {path}: it is a folder or a device. Name a file.", path=path
            )
        folder = next(parent for parent in target.parents if parent.exists())
    if not folder.is_dir():
        raise InputError.saying(
            "Cannot write {path}: {folder} is a file. Name a folder.", path=path, folder=folder
        )
    if not os.access(folder, os.W_OK):
        raise InputError.saying(
            "Cannot write {path}: there is no permission to write in {folder}.",
            path=path,
            folder=folder,
        )
    return target


def _insist(tidy: Callable[[], None]) -> None:
    """Finish tidying even if Ctrl-C or a signal comes meanwhile. It must be safe to repeat."""
    try:
        tidy()
    except (KeyboardInterrupt, SystemExit):
        _insist(tidy)
        raise


class _Change:
    """One file's replacement, or its removal if it has no writer. It can be undone."""

    def __init__(self, path: PathLike, write: Writer | None) -> None:
        self.path, self.write = path, write
        self.target = check_writable(path) if write else Path(path)
        self.existed, self.undoable = self.target.exists(), False
        self.new_folders = [folder for folder in self.target.parents if not folder.exists()]
        hidden = self.target.with_name(f".{secrets.token_hex(6)}")
        self.new, self.old = hidden.with_suffix(".partial"), hidden.with_suffix(".previous")

    def prepare(self) -> None:
        self.target.parent.mkdir(parents=True, exist_ok=True)
        if self.write:
            self.write(self.new)
            if self.existed:
                self.new.chmod(self.target.stat().st_mode)

    def back_up(self) -> None:
        if self.existed:
            try:
                os.link(self.target, self.old)
            except OSError:  # some file systems have no links
                shutil.copy2(self.target, self.old)
        self.undoable = True

    def apply(self) -> None:
        if self.write:
            self.new.replace(self.target)
        else:
            self.target.unlink()

    def tidy(self, *, undo: bool) -> None:
        if undo and self.undoable:
            if not self.existed:
                self.target.unlink(missing_ok=True)
            elif self.old.exists() and not (self.write and self.new.exists()):
                self.old.replace(self.target)
        self.old.unlink(missing_ok=True)
        self.new.unlink(missing_ok=True)
        for folder in self.new_folders if undo else []:
            folder.rmdir()


def write_together(writers: Mapping[Path, Writer | None]) -> None:
    """Replace all of these files or none. A writer fills a scratch path; None removes the file."""
    changes, done = [_Change(path, write) for path, write in writers.items()], False
    # A single rename happens whole or not at all, and needs no way back.
    backing_up = [_Change.back_up] if changes[1:] else []

    def tidy() -> None:
        for change in changes:
            with suppress(OSError):
                change.tidy(undo=not done)

    try:
        for step in (_Change.prepare, *backing_up, _Change.apply):
            for change in changes:
                with _writing(change.path):
                    step(change)
        done = True
    finally:
        _insist(tidy)


def write_file(path: PathLike, write: Writer) -> None:
    write_together({Path(path): write})


def write_text(path: PathLike, text: str) -> None:
    write_file(path, lambda scratch: scratch.write_text(text, encoding="utf-8"))


class Scratch:
    """A temporary folder, made when it is first needed."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._lock, self._closed = threading.Lock(), False

    @contextmanager
    def new_file(self, failure: type[Exception] = OSError) -> Iterator[Path]:
        """Yield a path to write to, and explain an OSError or a library's own `failure`."""
        try:
            yield self._made_folder() / secrets.token_hex(8)
        except (OSError, failure) as error:
            raise InputError.saying(
                "Cannot write temporary files in {folder}: {reason}. If that disk is full, "
                "free some space or set TMPDIR to a folder on a larger one.",
                folder=tempfile.gettempdir(),
                reason=str(error),
            ) from error

    def _made_folder(self) -> Path:
        with self._lock:
            if self._closed:
                raise OSError("the run has ended")
            if self._folder is None:
                # Named before it is made, so that no interrupt can come between and lose it.
                name = f"foldwise-{secrets.token_hex(8)}"
                self._folder = Path(tempfile.gettempdir(), name).resolve()
                atexit.register(self.close)
                self._folder.mkdir(mode=0o700)
            return self._folder

    def close(self) -> None:
        _insist(self._remove)

    def _remove(self) -> None:
        with self._lock:
            self._closed = True
        # A thread that already has its path can still add a file while the folder is emptied.
        for _ in range(_REMOVAL_ROUNDS):
            if self._folder is None or not self._folder.exists():
                break
            shutil.rmtree(self._folder, ignore_errors=True)
        atexit.unregister(self.close)


@contextmanager
def reading_back(path: Path, failure: type[Exception] = OSError, hint: str = "") -> Iterator[None]:
    """Explain a failure to read a file of `Scratch.new_file`."""
    try:
        yield
    except (OSError, failure) as error:
        fault = say(
            "Cannot read the temporary file {path}: {reason}.", path=path, reason=str(error)
        )
        raise InputError(sentences(fault, hint)) from error
