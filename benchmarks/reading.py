"""Time opening, typing and loading clean CSV files against a bare `polars.read_csv`.

uv run python benchmarks/reading.py [MEGABYTES]
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from foldwise.reading import open_table
from foldwise.system.threads import available_cpus, threads

REPEATS = 5
BATCH_ROWS = 50_000


def floats(rng: np.random.Generator) -> pl.DataFrame:
    return pl.DataFrame(rng.normal(size=(BATCH_ROWS, 20)))


def integers(rng: np.random.Generator) -> pl.DataFrame:
    return pl.DataFrame(rng.integers(0, 100_000, size=(BATCH_ROWS, 20)))


def mixed(rng: np.random.Generator) -> pl.DataFrame:
    measures = pl.DataFrame(rng.normal(50, 20, size=(BATCH_ROWS, 14)).round(4))
    return measures.with_columns(
        pl.Series("rooms", rng.integers(1, 9, BATCH_ROWS)),
        pl.Series("price", rng.integers(10_000, 900_000, BATCH_ROWS)),
        pl.Series("kind", rng.choice(["flat", "house", "studio"], BATCH_ROWS)),
        pl.Series("shop", rng.choice([f"s{number}" for number in range(200)], BATCH_ROWS)),
        pl.Series("gaps", rng.normal(size=BATCH_ROWS)).scatter(range(0, BATCH_ROWS, 9), None),
    )


def orders(rng: np.random.Generator) -> pl.DataFrame:
    return mixed(rng).with_columns(
        order="A-" + pl.Series(rng.integers(0, 10**9, BATCH_ROWS)).cast(pl.String),
        day=pl.Series(rng.integers(18_000, 21_000, BATCH_ROWS)).cast(pl.Date),
    )


def read_typed(path: Path) -> None:
    with threads(available_cpus()), open_table(path) as raw:
        for partition in raw.typed(dict.fromkeys(raw.columns)).partitions:
            partition.load(raw.columns)


def seconds(read: Callable[[Path], object], path: Path) -> float:
    start = time.perf_counter()
    read(path)
    return time.perf_counter() - start


def main() -> None:
    size = float(sys.argv[1]) * 1e6 if len(sys.argv) > 1 else 200e6
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "clean.csv"
        for make in (floats, integers, mixed, orders):
            with path.open("wb") as file:
                while file.tell() < size:
                    file.write(make(rng).write_csv(include_header=not file.tell()).encode())
            times = [
                (seconds(pl.read_csv, path), seconds(read_typed, path)) for _ in range(REPEATS)
            ]
            bare, ours = np.min(times, axis=0)
            print(
                f"{make.__name__:9} polars {bare:.2f} s  foldwise {ours:.2f} s  {ours / bare:.2f}×"
            )


if __name__ == "__main__":
    main()
