"""What a fit costs besides the race with peers: costs.py [PART ...]. Linux only."""

import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import contenders
import numpy as np
import polars as pl
from cases import CASES, make
from measuring import measure

import foldwise

PENGUINS = Path(__file__).parents[1] / "examples/penguins.csv"


def timed(call, *arguments, **options):
    start = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - start


def megabytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024e-6 for line in lines if line.startswith(field))


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def floor():
    own, product = (measure(name, "linear ridge") for name in ("foldwise", "X.T @ X"))
    print(f"linear ridge {own:.3f} s, X.T @ X {product:.3f} s: {own / product:.2f}×")


def growth():
    for title in ("linear ridge", "logistic ridge", "logistic lasso"):
        small, large = (measure("foldwise", title, rows) for rows in (100_000, 1_000_000))
        print(f"{title}: ten times the rows takes {large / small:.1f}× the time")


def _extra_memory(contender, title):
    prepare, case = contenders.PYTHON_CONTENDERS[contender], CASES[title]
    small = replace(case, rows=3000)
    prepare(small, *make(small))()
    x, codes, y = make(case)
    run = prepare(case, x, codes, y)
    ctypes.CDLL(None).malloc_trim(0)  # or memory freed above would be reused unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = megabytes("VmRSS")
    run()
    return (megabytes("VmHWM") - before) * 1e6 / x.nbytes


def memory():
    for title in ("linear ridge", "logistic ridge"):
        for contender in ("foldwise", "foldwise.fit"):
            extra = in_new_process(_extra_memory, contender, title)
            print(f"{title}, {contender}: {extra:.2f}× the input, beyond it")


def _many_levels(task, l1_ratio):
    rng = np.random.default_rng(0)
    x, code = rng.normal(size=(1_000_000, 10)), rng.integers(0, 50_000, 1_000_000)
    z = x[:, :3].sum(axis=1) + rng.normal(size=50_000)[code] - rng.logistic(size=len(x))
    shop = "s" + pl.Series(code).cast(pl.String)
    table = pl.DataFrame(x).with_columns(shop=shop, y=z if task == "linear" else z > 0)
    return timed(foldwise.fit, table, "y", l1_ratio=l1_ratio), megabytes("VmHWM")


def levels():
    for task, l1_ratio in [("linear", 0), ("logistic", 0), ("logistic", 1)]:
        seconds, peak = in_new_process(_many_levels, task, l1_ratio)
        print(f"50,000 levels, {task}, l1_ratio {l1_ratio}: {seconds:.0f} s, {peak:.0f} MB")


def startup():
    with tempfile.TemporaryDirectory() as folder:
        job = ["foldwise", "fit", PENGUINS, "--target", "body_mass_g", "--out", folder]
        options = {"check": True, "capture_output": True}
        options["env"] = {**os.environ, "NUMBA_CACHE_DIR": folder}
        lasso = [*job, "--no-report", "--l1-ratio", "1"]
        print(f"first lasso {timed(subprocess.run, lasso, **options):.2f} s")
        commands = {
            "importing pandas and scikit-learn": [
                "python",
                "-c",
                "import pandas, sklearn.linear_model",
            ],
            "penguins": [*job, "--no-report"],
            "with the report": job,
            "later lasso": lasso,
        }
        runs = [[timed(subprocess.run, c, **options) for c in commands.values()] for _ in range(7)]
        for name, seconds in zip(commands, np.min(runs, axis=0), strict=True):
            print(f"{name} {seconds:.2f} s")


def report():
    for rows, columns in [(2_000_000, 20), (50_000, 300)]:
        x, _, y = make(replace(CASES["logistic ridge"], rows=rows, columns=columns))
        table = pl.DataFrame(x).with_columns(y=y)
        with tempfile.TemporaryDirectory() as folder:
            without, with_report = (
                min(timed(foldwise.fit, table, "y", out=folder, no_report=skip) for _ in range(2))
                for skip in (True, False)
            )
            size = Path(folder, "report.html").stat().st_size
        print(f"report, {rows:,} × {columns}: +{with_report - without:.1f} s, {size / 1e3:.0f} KB")


def interrupt():
    case = replace(CASES["logistic ridge"], rows=1_000_000)
    run = contenders.foldwise(case, *make(case))
    threading.Timer(1.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    start = time.perf_counter()
    try:
        run()
    except KeyboardInterrupt:
        print(f"Ctrl-C stopped a fit after {time.perf_counter() - start - 1.5:.3f} s")


if __name__ == "__main__":
    for part in (floor, growth, memory, levels, startup, report, interrupt):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
