"""The command as a process: its standard streams and its signals."""

import atexit
import gc
import io
import math
import os
import signal
import sys
import time
from contextlib import suppress
from typing import NoReturn, TextIO

from foldwise.formatting import printable
from foldwise.messages import worded

_TIDYING_SECONDS = 5
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def prepare_streams() -> None:
    # Python gives None for a closed stream. Output to one must fail, and messages may vanish.
    sys.stdin = sys.stdin or os.fdopen(os.open(os.devnull, os.O_RDONLY))
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")


def collect_garbage_rarely() -> None:
    """Imports make many objects and few cycles, and at the exit the system frees everything."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def discard(stream: TextIO) -> None:
    """Drop what a broken stream still holds, which Python would try to write again at exit."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def fail(message: str, status: int) -> NoReturn:
    try:
        print(f"foldwise: {printable(worded(message))}", file=sys.stderr, flush=True)
    except OSError:
        discard(sys.stderr)
    sys.exit(status)


def end_tidily_on_signals() -> None:
    """End by an exception, so that temporary files are removed. A second signal waits for that."""
    last = -math.inf

    def end(number: int, _: object) -> None:
        nonlocal last
        if time.monotonic() > last + _TIDYING_SECONDS:
            last = time.monotonic()
            sys.exit(128 + number)

    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)
        if number is not None and signal.getsignal(number) != signal.SIG_IGN:  # as nohup sets
            signal.signal(number, end)
