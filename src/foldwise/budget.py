"""How much memory foldwise may use."""

import functools
import math
import os
import re
from pathlib import Path

import psutil

from foldwise.errors import InputError

# By controller, which version 2 of Linux's control groups leaves unnamed.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}
_INTERPRETER, _PER_THREAD = 300e6, 200e6
_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


def limit_in_bytes(given: str | int | None) -> int:
    """In bytes, for the whole process. By default, most of what is free within any container."""
    if given is None:
        return int(0.7 * min(_in_use() + psutil.virtual_memory().available, container_limit()))
    match = _SIZE.fullmatch(str(given))
    size = 0
    if match:
        power = " kmgt".index((match[2] or " ").lower())
        size = int(float(match[1]) * (1024 if match[3] else 1000) ** power)
    if size < 100_000:
        raise InputError(f"--memory-limit takes a size such as 800MB or 2GB; got '{given}'.")
    return size


@functools.cache
def container_limit(root: Path = Path("/")) -> float:
    """The least limit on this process's control group or one above it, where Slurm sets it."""
    groups, files = root / "proc/self/cgroup", []
    for line in groups.read_text(errors="replace").splitlines() if groups.exists() else []:
        _, controller, name = line.split(":", 2)
        if controller in _LIMIT_FILES:
            mount, group = root / "sys/fs/cgroup" / controller, Path(name.lstrip("/"))
            files += [mount / level / _LIMIT_FILES[controller] for level in (group, *group.parents)]
    texts = [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
    return min((int(text) for text in texts if text.isdigit()), default=math.inf)


def room_for_blocks(limit: int, threads: int) -> float:
    """What is left after the process as it is, each thread's scratch and the solvers' share."""
    return 0.85 * limit - _in_use() - threads * min(_PER_THREAD, limit / 5)


def threads_within(limit: int, wanted: int) -> int:
    return max(1, min(wanted, int((limit - _INTERPRETER) / min(_PER_THREAD, limit / 5))))


def _in_use() -> int:
    return int(psutil.Process().memory_info().rss)
