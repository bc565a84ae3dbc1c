import contextlib
import csv
import errno
import io
import random
import tempfile

import polars as pl
import pytest
from reading_support import load, refusal, save

from foldwise.errors import InputError
from foldwise.reading import ReadOptions, open_table

FRAGMENTS = [
    *[",", ",", ";", "\t", "|", "\n", "\n", "\r\n", "\r", '"', " ", "\0", "\ufeff", "{", '{"a":'],
    *["1", "007", "2.5", "1,234", "-", "e9", "%", "(", ")", "NA", "Total", "kg", "a", "원", "１"],
    *["2024-01-05", "1/2/03", " 12:30", "sep=", "true", "inf", "9" * 30],
]
COLUMNS = [
    ["1", "22", "-3", ""],
    ["1", "2", "3", "4", "5", "6", "2.5", "007"],
    ["1.017", "125.000", "NA"],
    ["1,234", "$5.50", "(7)"],
    ["a", "b, c", 'say "d"', "two\nlines", "\n\n", " é ", "NA"],
    ["2024-01-05", "14/03/2024", ""],
    ["true", "FALSE"],
]


def arbitrary_bytes(rng):
    if rng.random() < 0.25:
        start = rng.choice([b"", b"PAR1", b"PK\3\4", b"\x1f\x8b", b"\xff\xfe", b"ARROW1\0\0"])
        return start + rng.randbytes(rng.randrange(200))
    text = rng.choice(["", "x,y\n", "x\n"]) + "".join(rng.choices(FRAGMENTS, k=rng.randrange(30)))
    return text.encode(rng.choice(["utf-8", "utf-8", "utf-16", "cp949"]), "ignore")


def test_arbitrary_bytes_give_a_table_or_an_input_error(tmp_path):
    rng = random.Random(0)
    for _ in range(600):
        with contextlib.suppress(InputError):
            load(save(tmp_path, arbitrary_bytes(rng)))


@pytest.mark.parametrize("seed", range(8))
def test_streamed_equals_in_memory(tmp_path, seed):
    rng, text = random.Random(seed), io.StringIO()
    columns = rng.sample(COLUMNS, 4)
    writer = csv.writer(text, lineterminator=rng.choice(["\n", "\r\n"]))
    writer.writerow("abcd")
    for _ in range(40):
        writer.writerow([rng.choice(cells) for cells in columns] if rng.random() < 0.9 else [])
    path = save(tmp_path, text.getvalue())
    streamed, held = load(path, memory_limit=10_000), load(path)
    assert streamed.partitions > held.partitions
    streamed.partitions = held.partitions
    assert streamed == held


@pytest.mark.parametrize("seed", range(6))
def test_chunks_cut_ahead_of_parsing_give_the_same_table(tmp_path, monkeypatch, seed):
    """As a cluster cuts them. Stray quotes and lone carriage returns mislead the cuts."""
    rng, cells = random.Random(seed), ["a", '5" nail', '"two\nlines, 3"', '"x\n\n""y"""', "b"]
    lines = [f"{row * row},{rng.choice(cells)},{rng.choice(['1', '2', 'NA'])}" for row in range(44)]
    lines[rng.randrange(44)] = "7,c,007"
    path = save(
        tmp_path, "n,text,code\n" + "".join(line + rng.choice("\n\n\n\r") for line in lines)
    )
    whole = load(path)
    monkeypatch.setattr("foldwise.reading.storage.keepers.LocalKeeper.at_once", 4)
    ahead = load(path, memory_limit=4000)
    assert ahead.partitions > 8
    assert (ahead.columns, ahead.places) == (whole.columns, whole.places)


def test_temporary_files_go_away_after_an_interrupt(tmp_path, monkeypatch):
    path = save(tmp_path, "x,y\n" + "1,a\n" * 50)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(KeyboardInterrupt), open_table(path, ReadOptions(memory_limit=5000)):
        assert len(list(tmp_path.iterdir())) == 2
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]


def test_a_full_disk(tmp_path, monkeypatch):
    def fail(*args, **kwargs):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(pl.DataFrame, "write_ipc", fail)
    assert "TMPDIR" in refusal(save(tmp_path, "x,y\n1,a\n"), memory_limit=10)


def test_the_fingerprint_follows_the_data(tmp_path):
    def fingerprint(data):
        with open_table(data) as raw:
            return raw.fingerprint()

    assert fingerprint({"x": [1, 2]}) == fingerprint({"x": [1, 2]}) != fingerprint({"x": [1, 3]})
    assert fingerprint(save(tmp_path, "x\n1\n")) != fingerprint(save(tmp_path, "x\n2\n"))
