"""One logistic fit in memory, from disk and on two workers: scale.py [MILLIONS OF ROWS ...]

The first size runs all three ways, and the others only from disk.
"""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from distributed import LocalCluster

import foldwise
from foldwise.engine.places.local import LocalSource

ROWS_IN_FILE, COLUMNS, LEVELS = 250_000, 40, 50
# A LocalCluster leaves MALLOC_TRIM_THRESHOLD_ set, which would triple the time of later runs.
ENVIRONMENT = dict(os.environ)


def add_files(folder, rows):
    effects = np.random.default_rng(0).normal(0, 0.25, COLUMNS + LEVELS)
    for number in range(len(list(folder.iterdir())), rows // ROWS_IN_FILE):
        rng = np.random.default_rng([1, number])
        x, level = rng.normal(size=(ROWS_IN_FILE, COLUMNS)), rng.integers(0, LEVELS, ROWS_IN_FILE)
        y = x @ effects[:COLUMNS] + effects[COLUMNS + level] > rng.logistic(size=ROWS_IN_FILE)
        table = pl.DataFrame(x).with_columns(shop="s" + pl.Series(level).cast(pl.String), y=y)
        table.write_parquet(folder / f"{number}.parquet", compression="uncompressed")
    os.sync()  # or the fit would compete with these files for the disk


def run(folder, label, *options):
    words = ["foldwise", "fit", folder, "--target", "y", "--json", "--no-report", *options]
    with tempfile.TemporaryFile() as output:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [*words, "--out", folder.parent / "out"], stdout=output, env=ENVIRONMENT
        )
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, words)
        output.seek(0)
        result = json.load(output)
    rows, passes = result["rows"]["read"], result["solver"]["passes"]
    print(
        f"{label}: {rows:,} rows, {seconds:.1f} s, {peak / 1e6:,.0f} MB, {passes} passes",
        flush=True,
    )
    scores = [*(row["loss"] for row in result["cv"]), result["test"]["loss"]]
    return np.array([*result["coefficients"].values(), *scores])


def traffic(folder):
    """The sizes of what a cluster sends in each kind of pass: the kernel, and one summary."""
    sizes, reduce = {}, LocalSource.reduce

    def measured(source, kernel):
        summary, name = reduce(source, kernel), type(kernel).__name__
        sent = len(pickle.dumps(kernel)), len(pickle.dumps(summary))
        sizes[name] = max(sent, sizes.get(name, (0, 0)))
        return summary

    LocalSource.reduce = measured
    foldwise.fit(folder, "y", no_report=True)
    LocalSource.reduce = reduce
    for name, (out, back) in sizes.items():
        print(f"{name}: {out / 1e3:,.1f} KB out, {back / 1e3:,.1f} KB back")


if __name__ == "__main__":
    first, *others = [int(float(word) * 1e6) for word in sys.argv[1:] or ["8"]]
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "data")
        data.mkdir()
        add_files(data, first)
        answers = [
            run(data, "memory", "--memory-limit", "16GB"),
            run(data, "disk", "--memory-limit", "800MB"),
        ]
        local = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(n_workers=2, **local) as cluster:
            answers.append(run(data, "cluster", "--scheduler", cluster.scheduler_address))
        print(f"largest difference {np.ptp(answers, axis=0).max():.0e}")
        run(data, "linear, disk", "--memory-limit", "800MB", "--target", "column_0")
        traffic(data)
        for rows in others:
            for file in list(data.iterdir()):
                if int(file.stem) >= rows // ROWS_IN_FILE:
                    file.unlink()
            add_files(data, rows)
            run(data, "disk", "--memory-limit", "800MB")
