"""The limits that Linux's control groups set on this process: a container's, or a Slurm job's."""

import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path


@functools.cache
def memory_limit(root: Path = Path("/")) -> float:
    """In bytes."""
    found = _settings(root, "memory", "memory.max", "memory.limit_in_bytes")
    return min((int(words[0]) for words in found), default=math.inf)


@functools.cache
def cpu_limit(root: Path = Path("/")) -> float:
    """In CPUs: the time allowed in each period, over that period."""
    found = _settings(root, "cpu", "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min((int(words[0]) / int(words[1]) for words in found if words[1:]), default=math.inf)


def _settings(root: Path, controller: str, *names: str) -> Iterator[list[str]]:
    """The words in these files, for this process's group and each above it that sets a limit."""
    groups = root / "proc/self/cgroup"
    for line in groups.read_text(errors="replace").splitlines() if groups.exists() else []:
        _, listed, name = line.split(":", 2)
        # Version 2 names no controller. Version 1 can mount several together, as cpu,cpuacct.
        if listed and controller not in listed.split(","):
            continue
        group = Path(name.lstrip("/"))
        for mount in {listed, controller} if listed else {""}:
            for level in (group, *group.parents):
                files = [root / "sys/fs/cgroup" / mount / level / name for name in names]
                words = " ".join(f.read_text() for f in files if os.access(f, os.R_OK)).split()
                if words and words[0].isdigit():  # no limit is written as max or -1
                    yield words
