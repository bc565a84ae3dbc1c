"""Rows on a Dask cluster: what travels, what workers keep, and each way of losing them."""

import gc
import os
import pickle
import socket
import time

import dask.dataframe
import numpy as np
import polars as pl
import pytest
from distributed import Client
from places_support import ROWS, AtPass, assert_same, make_cluster, messy_csv, table_for, write
from pytest import approx
from samples import fit

import foldwise
from foldwise.engine.places.cluster import Cluster
from foldwise.engine.places.scheduler import Scheduler
from foldwise.engine.places.source import Progress
from foldwise.reading import ReadOptions, open_table

pytestmark = pytest.mark.xdist_group("cluster")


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


def test_an_error_on_a_worker_keeps_its_message(client, tmp_path):
    path = tmp_path / "t.parquet"
    pl.DataFrame({"x": [1.0, 2, -3, 4], "y": [1.0, 3, 2, 5]}).write_parquet(path)
    with pytest.raises(foldwise.InputError, match="row 3") as caught:
        foldwise.fit(path, formula="y ~ log(x)", client=client)
    assert caught.value.message.values["value"] == -3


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
