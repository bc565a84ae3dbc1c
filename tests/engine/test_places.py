"""One contract for every place that rows can live: the answer is that of memory."""

import errno
import gc
import os
import pickle
import socket
import tempfile
import time
from pathlib import Path

import dask.dataframe
import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster
from pytest import approx
from samples import fit, flat, houses

import foldwise
from foldwise.engine.places.cluster import Cluster
from foldwise.engine.places.scheduler import Scheduler
from foldwise.engine.places.source import Progress
from foldwise.reading import ReadOptions, open_table

ROWS, FILES = 2400, 3
pytestmark = pytest.mark.xdist_group("cluster")


def make_cluster():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=60, **loopback)


@pytest.fixture(scope="module")
def client():
    with make_cluster() as cluster, Client(cluster, set_as_default=False) as connected:
        yield connected


@pytest.fixture(params=["disk", "cluster"])
def place(request):
    return (
        {"memory_limit": "1MB"}
        if request.param == "disk"
        else {"client": request.getfixturevalue("client")}
    )


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


def table_for(task):
    """A level, and missing values, first appear in the last file."""
    row, late = pl.int_range(ROWS), pl.int_range(ROWS) > ROWS - 300
    return houses(task, ROWS, gaps=False).with_columns(
        kind=pl.when(late & (row % 3 == 0)).then(pl.lit("barn")).otherwise("kind"),
        area=pl.when(~late | (row % 4 > 0)).then("area"),
        person=row * 7 % 97,
        day=row * 13 % 211,
        w=row % 3,
    )


def write(table, folder):
    folder.mkdir(exist_ok=True)
    for number, part in enumerate(table.iter_slices(ROWS // FILES)):
        part.write_parquet(folder / f"part-{number}.parquet")
    return folder


def assert_same(found, expected):
    assert found.splits.table().equals(expected.splits.table())
    assert [row.loss for row in found.cv] == approx([row.loss for row in expected.cv], rel=1e-6)
    assert flat(found.model.coefficients) == approx(flat(expected.model.coefficients), abs=1e-7)
    errors = [np.array(flat(result.model.std_errors), float) for result in (found, expected)]
    assert errors[0] == approx(errors[1], nan_ok=True)
    for name, score in expected.test.scores.items():
        own = found.test.scores[name]
        assert (own.value, own.lower, own.upper) == approx((score.value, score.lower, score.upper))


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("linear", {"degree": [1, 2], "weights": "w", "se": "hc3"}),
        ("linear", {"formula": "y ~ ns(age, 3) + area * kind", "time": "day", "alpha": 0}),
        ("linear", {"l1_ratio": 1, "repeats": 2, "solver": "gd"}),
        ("binary", {"group": "person", "threshold": "cv"}),
        ("binary", {"l1_ratio": 1, "missing": "drop"}),
        ("binary", {"firth": True, "folds": 0}),
        ("multinomial", {"l1_ratio": 0.5, "weights": "w"}),
    ],
)
def test_same_answer(place, task, options, tmp_path):
    table = table_for(task)
    options = options if "formula" in options else {"features": "area,age,kind", **options}
    found = fit(write(table, tmp_path / "data"), **options, **place)
    assert_same(found, fit(table, **options))
    assert found.data.place != "in memory"


def test_wide_lasso_and_mini_batches(place, tmp_path, monkeypatch):
    table = table_for("binary")
    folder, options = (
        write(table, tmp_path / "data"),
        {"features": "area,age,kind", "alpha": 0.02, "folds": 0},
    )
    exact = fit(table, **options).final_loss
    assert fit(folder, solver="sgd", **options, **place).final_loss == approx(exact, rel=1e-3)
    expected = fit(table, l1_ratio=1, **options)
    monkeypatch.setattr("foldwise.engine.memory._MOST_STORED_PRODUCTS", 0)
    assert_same(fit(folder, l1_ratio=1, **options, **place), expected)


def test_the_report_and_predictions(place, tmp_path):
    table = table_for("binary")
    result = foldwise.fit(write(table, tmp_path / "data"), "y", out=tmp_path / "out", **place)
    assert "barn" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    streamed = result.model.predict_proba(tmp_path / "data", memory_limit=200_000)
    assert streamed == approx(result.model.predict_proba(table))


@pytest.mark.parametrize("form", ["csv", "glob", "lazy", "dask"])
def test_every_form_of_input(place, form, tmp_path):
    table = table_for("binary")
    folder = write(table, tmp_path / "data")
    table.write_csv(tmp_path / "t.csv")
    forms = {
        "csv": tmp_path / "t.csv",
        "glob": folder / "*.parquet",
        "lazy": pl.scan_parquet(folder),
        "dask": dask.dataframe.read_parquet(folder),
    }
    assert_same(fit(forms[form], alpha=[0.1, 0], **place), fit(table, alpha=[0.1, 0]))


def messy_csv(table, path):
    """With a saved index, decimal commas, a last empty column and a total."""
    text = table.with_row_index("").write_csv(
        separator=";", decimal_comma=True, line_terminator=";\n"
    )
    total = ["Total" if name == "kind" else "" for name in ["", *table.columns, ""]]
    path.write_text(text.replace('""', "") + ";".join(total) + "\n")
    return path


def test_workers_parse_a_csv_and_the_client_parses_none_of_it(client, tmp_path, monkeypatch):
    table, options = table_for("binary"), {"alpha": [0.1, 0], "group": "person"}
    path = messy_csv(table, tmp_path / "t.csv")
    expected = fit(table, **options)
    monkeypatch.delattr("foldwise.reading.delimited.chunks.Chunk.parse")  # in this process alone
    found = fit(path, client=client, memory_limit="1MB", **options)
    assert_same(found, expected)
    assert [note.code for note in found.notes].count("skipped") == 3


def test_a_csv_that_workers_cannot_see_is_sent_to_them(client, tmp_path, monkeypatch):
    table = table_for("linear")
    monkeypatch.setattr("foldwise.engine.places.cluster.Cluster.agree", lambda *_: False)
    assert_same(fit(messy_csv(table, tmp_path / "t.csv"), client=client), fit(table))


def test_a_piece_of_a_frame_travels_without_the_other_rows():
    table = pl.DataFrame({"x": np.arange(50_000.0)}).with_columns(
        t="a long label " + pl.col("x").cast(str)
    )
    with open_table(table, ReadOptions(memory_limit=2_000_000)) as raw:
        parts = raw.typed({"x": None, "t": None}).partitions
        assert len(parts) > 10
        assert sum(len(pickle.dumps(part)) for part in parts) < 2 * len(pickle.dumps(table))


def test_a_model_predicts_a_dask_frame(tmp_path):
    table = table_for("binary")
    model, frame = fit(table).model, dask.dataframe.read_parquet(write(table, tmp_path / "data"))
    assert model.predict_proba(frame) == approx(model.predict_proba(table))


def test_a_bad_cell_of_a_csv_is_located(place, tmp_path):
    table = table_for("linear").with_columns(pl.col("age").cast(str))
    table[ROWS - 5, "age"] = "old"
    table.write_csv(tmp_path / "t.csv")
    with pytest.raises(foldwise.InputError, match=f"'age' has 'old' at line {ROWS - 3}"):
        fit(tmp_path / "t.csv", **{"memory_limit": "1MB", **place})


def test_a_bad_value_is_located_wherever_it_is_read(place, tmp_path):
    table = table_for("linear")
    table[ROWS - 1, "age"] = float("inf")
    with pytest.raises(foldwise.InputError, match=r"'age'.*part-2\.parquet"):
        fit(write(table, tmp_path / "data"), **place)


class AtPass(Progress):
    def __init__(self, number, action):
        super().__init__()
        self.number, self.action = number, action

    def begin_pass(self):
        super().begin_pass()
        if self.passes == self.number:
            self.action()


def test_temporary_files_go_after_an_interrupt(tmp_path, scratch):
    def interrupt():
        assert list(scratch.glob("*/*"))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(
            write(table_for("binary"), tmp_path / "data"),
            memory_limit="1MB",
            progress=AtPass(4, interrupt),
        )
    assert not list(scratch.iterdir())


def test_a_full_disk_is_a_clear_error(tmp_path, scratch, monkeypatch):
    folder, opened = write(table_for("binary"), tmp_path / "data"), Path.open

    def full(path, mode="r", *more, **named):
        if scratch in path.parents:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return opened(path, mode, *more, **named)

    monkeypatch.setattr(Path, "open", full)
    with pytest.raises(foldwise.InputError, match=r"No space left.*TMPDIR"):
        fit(folder, memory_limit="1MB")
    assert not list(scratch.iterdir())


def test_a_model_too_large_for_the_limit_is_refused_before_it_is_built():
    table = pl.DataFrame({"shop": np.arange(8000) % 1900, "y": np.arange(8000.0)})
    with pytest.raises(foldwise.InputError, match=r"1,901 terms.*--memory-limit"):
        fit(table, categorical="shop", memory_limit="500MB")


@pytest.mark.parametrize("task", ["linear", "multinomial"])
def test_clustered_errors_in_batches_that_fit_the_memory(task, monkeypatch):
    table, options = table_for(task), {"group": "person", "weights": "w", "alpha": 0}
    expected = fit(table, drop="kind", **options)
    monkeypatch.setattr("foldwise.engine.places.local.Local.spare", lambda _: 20_000)
    monkeypatch.setattr("foldwise.engine.places.local.Local.require", lambda *_: None)
    found = fit(table, drop="kind", **options)
    assert_same(found, expected)
    assert found.solver.passes > expected.solver.passes


def test_a_file_that_changes_between_passes_is_named(tmp_path):
    folder = write(table_for("linear"), tmp_path / "data")
    change = AtPass(3, lambda: table_for("linear")[:50].write_parquet(folder / "part-1.parquet"))
    with pytest.raises(foldwise.InputError, match=r"part-1\.parquet.*changed"):
        fit(folder, memory_limit="1MB", progress=change)


@pytest.mark.parametrize("save", [write, messy_csv])
def test_losing_a_worker_changes_nothing(client, tmp_path, save):
    data, before = save(table_for("binary"), tmp_path / "data"), client.run(os.getpid)

    def kill():
        holder = max(before, key=lambda worker: len(client.has_what()[worker]))
        os.kill(before[holder], 9)

    options = {"client": client, "memory_limit": "2MB"}  # cuts a CSV into several chunks
    expected, found = (fit(data, progress=p, **options) for p in (None, AtPass(5, kill)))
    assert_same(found, expected)
    assert found.model.coefficients == approx(expected.model.coefficients, rel=1e-12)
    client.wait_for_workers(2, timeout=60)
    assert set(client.run(os.getpid).values()) != set(before.values())


def held_since(client, before):
    """Dask releases a future on its own thread, so this waits for it."""
    for _ in range(2000):
        if before.issuperset(client.futures):
            break
        time.sleep(0.01)
    return set(client.futures) - before


@pytest.fixture
def no_collector():
    gc.disable()  # workers should not have to wait for it
    yield
    gc.enable()


@pytest.mark.usefixtures("no_collector")
@pytest.mark.parametrize("poll", [60, 0.001], ids=["quick tasks", "slow tasks"])
def test_workers_keep_nothing_after_a_fit(client, tmp_path, monkeypatch, poll):
    monkeypatch.setattr("foldwise.engine.places.scheduler._POLL_SECONDS", poll)
    before = set(client.futures)
    fit(messy_csv(table_for("binary"), tmp_path / "t.csv"), client=client)
    assert not held_since(client, before)


def test_workers_keep_nothing_after_an_interrupt(client, tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    path, before = messy_csv(table_for("binary"), tmp_path / "t.csv"), set(client.futures)
    with pytest.raises(KeyboardInterrupt) as kept:  # a notebook keeps the traceback too
        fit(path, client=client, progress=AtPass(4, interrupt))
    assert kept.tb
    assert not held_since(client, before)


def test_a_persisted_frame_outlives_a_fit(client, tmp_path):
    folder = write(table_for("linear"), tmp_path / "data")
    frame = client.persist(dask.dataframe.read_parquet(folder))
    fit(frame, client=client)
    assert len(client.compute(frame).result(timeout=60)) == ROWS


def test_a_summary_that_is_slow_to_send_arrives(client, monkeypatch):
    class Slow:
        def __reduce__(self):
            time.sleep(0.2)
            return str, ("arrived",)

    monkeypatch.setattr("foldwise.engine.places.scheduler._POLL_SECONDS", 0.01)
    polls = iter(range(2000))  # fails, where starting again at each poll would never end
    with Scheduler(None, client) as scheduler:
        [future] = scheduler.submit(lambda _: Slow(), [None])
        assert scheduler.result(future, lambda: next(polls)) == "arrived"


def test_losing_every_worker_is_a_clear_error(tmp_path, monkeypatch):
    def stop_workers():
        for worker in list(cluster.workers.values()):
            cluster.sync(worker.close)

    monkeypatch.setattr("foldwise.engine.places.scheduler._WORKER_SECONDS", 0.5)
    folder = write(table_for("binary"), tmp_path / "data")
    with make_cluster() as cluster, pytest.raises(foldwise.InputError, match="could not finish"):
        fit(folder, scheduler=cluster.scheduler_address, progress=AtPass(3, stop_workers))


def test_losing_the_connection_between_passes_is_a_clear_error(client, tmp_path):
    folder = write(table_for("binary"), tmp_path / "data")
    with (
        Client(client.scheduler.address, set_as_default=False) as own,
        pytest.raises(foldwise.InputError, match="could not finish"),
    ):
        fit(folder, client=own, progress=AtPass(3, own.close))


def test_losing_the_connection_before_a_csv_is_read_is_a_clear_error(client, tmp_path):
    path = messy_csv(table_for("binary"), tmp_path / "t.csv")
    with Scheduler(client.scheduler.address, None) as scheduler:
        workers = Cluster(scheduler, Progress())
        scheduler.client.close()
        with (
            pytest.raises(foldwise.InputError, match="could not finish"),
            open_table(path, workers=workers),
        ):
            pass


def test_a_worker_with_another_version_is_refused(client, monkeypatch):
    monkeypatch.setattr("foldwise.engine.places.scheduler.metadata.version", lambda _: "99.0")
    with pytest.raises(foldwise.InputError, match="same version"):
        fit(table_for("linear"), scheduler=client.scheduler.address)


def test_an_unreachable_scheduler_is_a_clear_error(monkeypatch):
    monkeypatch.setattr("foldwise.engine.places.scheduler._CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))  # ours, and not listening
        with pytest.raises(foldwise.InputError, match="Cannot reach"):
            fit(table_for("linear"), scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")
