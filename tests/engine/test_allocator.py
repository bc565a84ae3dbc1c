"""A pass changes the allocator only where Dask has fixed it, and puts it back."""

import os
import platform
import subprocess
import sys

import pytest

PROGRAM = """
import ctypes
from foldwise.engine.places.allocator import reused_pages

class Statistics(ctypes.Structure):  # mallinfo(3)
    _fields_ = [("before", ctypes.c_int * 3), ("mapped", ctypes.c_int), ("after", ctypes.c_int * 6)]

libc, kept = ctypes.CDLL(None), []
libc.mallinfo.restype = Statistics

def gets_fresh_pages():
    before = libc.mallinfo().mapped
    kept.append(bytes(20_000_000))
    return libc.mallinfo().mapped > before

print(gets_fresh_pages())
with reused_pages:
    print(gets_fresh_pages())
print(gets_fresh_pages())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the thresholds are glibc's")
@pytest.mark.parametrize(
    ("setting", "fresh_pages"),
    [({"MALLOC_TRIM_THRESHOLD_": "65536"}, "True False True"), ({}, "True True True")],
)
def test_before_during_and_after_a_pass(setting, fresh_pages):
    others = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], env=others | setting)
    assert printed.decode().split() == fresh_pages.split()
