"""The threads of one fit. BLAS stays on one thread, so their number never changes a result."""

import functools
import itertools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from foldwise import arguments
from foldwise.errors import InputError
from foldwise.system import cgroups

T = TypeVar("T")
R = TypeVar("R")

_NUMBERS_PER_SLICE = 100_000

# Pool threads do not inherit this, so a map inside a map runs in line.
_pool: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("pool", default=None)


def available_cpus() -> int:
    count = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return max(1, round(min(count, cgroups.cpu_limit())))


@functools.lru_cache(maxsize=1)
def _controller(imported_modules: int) -> Any:
    """Finding the BLAS libraries is slow, and only an import can add one."""
    return ThreadpoolController()


class ProcessSetting:
    """A process-wide setting: the first user to start makes it and the last to end undoes it."""

    def __init__(self, make: Callable[[], AbstractContextManager[object]]) -> None:
        self._make, self._lock, self._users, self._made = make, threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._made.enter_context(self._make())
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._made.close()


serial_blas = ProcessSetting(lambda: _controller(len(sys.modules)).limit(limits=1, user_api="blas"))


def thread_count(n_jobs: int | None) -> int:
    """None or -1 is every available CPU, -2 all but one, and so on."""
    n_jobs = arguments.whole("n_jobs", n_jobs)
    if n_jobs == 0:
        raise InputError.saying(
            "n_jobs cannot be 0. Give a number of threads, or -1 for every CPU."
        )
    cpus = available_cpus()
    wanted = cpus if n_jobs is None else n_jobs if n_jobs > 0 else cpus + 1 + n_jobs
    return max(1, min(cpus, wanted))


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Within the block, `parallel_map` runs on this many threads."""
    with serial_blas:
        pool = ThreadPoolExecutor(count, "foldwise")
        token = _pool.set((pool, count) if count > 1 else None)
        try:
            yield
        finally:
            _pool.reset(token)
            pool.shutdown(cancel_futures=True)


def parallel_map(function: Callable[[T], R], items: Sequence[T]) -> Iterable[R]:
    """Results in order, with only a few computed ahead of the reader."""
    active = _pool.get()
    if active is None or len(items) < 2:
        yield from map(function, items)
        return
    pool, count = active
    futures = (pool.submit(function, item) for item in items)
    ahead = deque(itertools.islice(futures, 2 * count))
    while ahead:
        result = ahead.popleft().result()
        ahead.extend(itertools.islice(futures, 1))
        yield result


def map_slices(function: Callable[[slice], R], count: int, numbers_each: int) -> list[R]:
    """For work on the rows of large arrays: a few at a time, in cache, on every thread."""
    step = max(1, _NUMBERS_PER_SLICE // numbers_each)
    if count <= step:
        return [function(slice(None))]
    return list(parallel_map(function, [slice(i, i + step) for i in range(0, count, step)]))
