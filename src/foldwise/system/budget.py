"""How much memory foldwise may use."""

import re

import psutil

from foldwise.errors import InputError
from foldwise.system import cgroups

_INTERPRETER, _PER_THREAD = 300e6, 200e6
_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


def limit_in_bytes(given: str | int | None) -> int:
    """In bytes, for the whole process. By default, most of what is free within any container."""
    if given is None:
        free = _in_use() + psutil.virtual_memory().available
        return int(0.7 * min(free, cgroups.memory_limit()))
    match = _SIZE.fullmatch(str(given))
    size = 0
    if match:
        power = " kmgt".index((match[2] or " ").lower())
        size = int(float(match[1]) * (1024 if match[3] else 1000) ** power)
    if size < 100_000:
        raise InputError.saying(
            "--memory-limit takes a size such as 800MB or 2GB; got '{given}'.", given=given
        )
    return size


def room_for_blocks(limit: int, threads: int) -> float:
    """What is left after the process as it is, each thread's scratch and the solvers' share."""
    return 0.85 * limit - _in_use() - threads * min(_PER_THREAD, limit / 5)


def threads_within(limit: int, wanted: int) -> int:
    return max(1, min(wanted, int((limit - _INTERPRETER) / min(_PER_THREAD, limit / 5))))


def _in_use() -> int:
    return int(psutil.Process().memory_info().rss)
