"""Runs a contender in a process of its own, and cuts it off if it takes too long.

uv supplies adelie and glum; glmnet needs Rscript on PATH.
"""

import math
import statistics
import subprocess
import sys
from pathlib import Path

PATIENCE = 20
_TIMED_OUT = 124


def measure(contender, title, rows=0, *, repeat_for=3, patience=PATIENCE, limit=None):
    """The median seconds; infinity for a contender that is cut off, and NaN for one that fails.

    0 rows are as many as the case has. `patience` bounds the whole process,
    and `limit` what follows its warm-up.
    """
    python, package = [sys.executable], contender.split()[0]
    if package in ("adelie", "glum"):
        python = ["uv", "run", "-q", "--isolated", "--no-project", f"--with={package}", "python"]
    script, is_own = Path(__file__).with_name("contenders.py"), package.startswith("foldwise")
    command = map(str, ["timeout", patience, *python, script, contender, title, rows, repeat_for])
    errors = None if is_own else subprocess.DEVNULL
    with subprocess.Popen(list(command), stdout=subprocess.PIPE, stderr=errors, text=True) as child:
        any(line.strip() == "ready" for line in child.stdout)
        try:
            status = child.wait(limit)
        except subprocess.TimeoutExpired:
            child.terminate()  # `timeout` passes it on to all that it started
            status = _TIMED_OUT
        times = [float(line) for line in child.stdout if line[0].isdigit()]
    if status not in (0, _TIMED_OUT):
        return sys.exit(f"{contender} failed on {title}.") if is_own else math.nan
    return statistics.median(times) if times else math.inf


def shown(seconds):
    return "failed" if math.isnan(seconds) else "slow" if math.isinf(seconds) else f"{seconds:.3g}"


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(*measures):
    print_row("Case", "Size", *measures)
    print("|---|---|" + "--:|" * len(measures))
