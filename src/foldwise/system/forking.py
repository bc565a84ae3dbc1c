"""A forked process inherits Polars' thread pool without its threads, and would wait for ever."""

import functools
import multiprocessing
import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path

import polars as pl

from foldwise.errors import InputError

_IMPORTED_IN = os.getpid()
_NAMING_SECONDS = 0.5  # a new thread names itself only once it runs
_users: set[int] = set()  # this process and its ancestors, if foldwise used Polars there


def refuse_broken_fork() -> None:
    """Call this before Polars is given any work."""
    process = os.getpid()
    if process not in _users and _is_forked() and (_users or not _has_own_pool(process)):
        raise InputError.saying(
            "This process was forked after Polars had started its threads, so it would hang. "
            'Start workers with spawn instead: multiprocessing.get_context("spawn").'
        )
    _users.add(process)


def _is_forked() -> bool:
    is_worker = multiprocessing.parent_process() is not None
    return os.getpid() != _IMPORTED_IN or (
        is_worker and multiprocessing.get_start_method(allow_none=True) == "fork"
    )


@functools.cache
def _has_own_pool(process: int) -> bool:
    """The parent may have used Polars by itself. Only Linux lists the threads that show it."""
    tasks = Path(f"/proc/{process}/task")
    if sys.platform != "linux" or not tasks.exists():
        return True
    before = set(tasks.iterdir())
    pl.thread_pool_size()  # starts the pool, unless it has been started
    if set(tasks.iterdir()) - before:
        return True
    deadline = time.monotonic() + _NAMING_SECONDS
    while time.monotonic() < deadline:
        for task in tasks.iterdir():
            with suppress(OSError):  # the thread has ended
                if re.match(rb"polars-\d", (task / "comm").read_bytes()):
                    return True
        time.sleep(0.01)
    return False
