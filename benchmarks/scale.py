"""The default model from disk and on two workers: scale.py [MILLIONS OF ROWS ...]

The target is a curve, two slopes and a label of 50 levels. The last size also runs on the workers.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from distributed import LocalCluster

ROWS_IN_FILE, COLUMNS, LEVELS = 500_000, 3, 50
# A LocalCluster leaves MALLOC_TRIM_THRESHOLD_ set, which would triple the time of later runs.
ENVIRONMENT = dict(os.environ)


def add_files(folder, rows):
    effects = np.random.default_rng(0).normal(0, 0.5, LEVELS)
    for number in range(len(list(folder.iterdir())), rows // ROWS_IN_FILE):
        rng = np.random.default_rng([1, number])
        x, level = rng.normal(size=(ROWS_IN_FILE, COLUMNS)), rng.integers(0, LEVELS, ROWS_IN_FILE)
        y = np.sin(2 * x[:, 0]) + x.sum(axis=1) + effects[level] + rng.normal(size=ROWS_IN_FILE)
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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "data")
        data.mkdir()
        for millions in sorted(map(float, sys.argv[1:] or ["10", "100"])):
            add_files(data, int(millions * 1e6))
            from_disk = run(data, "disk", "--memory-limit", "800MB")
        local = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(n_workers=2, **local) as cluster:
            on_workers = run(data, "cluster", "--scheduler", cluster.scheduler_address)
        print(f"largest difference {np.abs(from_disk - on_workers).max():.0e}")
