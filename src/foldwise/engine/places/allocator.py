"""Letting a pass on a Dask worker use the same pages for one block after another.

Dask starts workers with MALLOC_TRIM_THRESHOLD_ set, which makes glibc fetch and zero fresh pages
for every large temporary array. See mallopt(3).
"""

import ctypes
import functools
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from foldwise.system.threads import ProcessSetting

_TRIM, _MMAP = -1, -3  # the numbers of the two thresholds in malloc.h
_UNSET_MMAP = "131072"
_DURING_A_PASS = {_TRIM: 64 << 20, _MMAP: 32 << 20}  # the most that glibc would choose by itself


@functools.cache
def _fixed_thresholds() -> dict[int, int]:
    """Those that the process started with, or none if the allocator is free to adapt them."""
    if platform.libc_ver()[0] != "glibc":
        return {}
    given = psutil.Process().environ()
    trim = given.get("MALLOC_TRIM_THRESHOLD_", "")
    mmap = given.get("MALLOC_MMAP_THRESHOLD_", _UNSET_MMAP)
    return {_TRIM: int(trim), _MMAP: int(mmap)} if trim.isdigit() and mmap.isdigit() else {}


@contextmanager
def _raised_thresholds() -> Iterator[None]:
    if not (fixed := _fixed_thresholds()):
        yield
        return
    libc = ctypes.CDLL(None)
    for parameter, size in _DURING_A_PASS.items():
        libc.mallopt(parameter, size)
    try:
        yield
    finally:
        for parameter, size in fixed.items():
            libc.mallopt(parameter, size)
        libc.malloc_trim(0)  # or Dask would count the freed pages against the worker's limit


reused_pages = ProcessSetting(_raised_thresholds)
