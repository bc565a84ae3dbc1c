"""Saving bytes and reading them back as a typed table."""

from dataclasses import dataclass

import pytest

from foldwise.errors import InputError
from foldwise.reading import ReadOptions, Remembered, open_table


@dataclass
class Loaded:
    columns: dict
    kinds: dict
    notes: str
    description: str
    places: list
    partitions: int


def load(data, wanted=None, levels=None, **options):
    with open_table(data, ReadOptions(**options)) as raw:
        wanted = wanted or dict.fromkeys(raw.columns)
        table = raw.typed(wanted, remembered=Remembered(levels or {}))
        assert table.rows == raw.rows
        frames = [partition.load(list(wanted)) for partition in table.partitions]
        return Loaded(
            {name: [cell for frame in frames for cell in frame[name]] for name in wanted},
            table.kinds,
            " ".join(note.message for note in table.notes),
            raw.description,
            [p.locate(row) for p in table.partitions for row in range(p.rows) if raw.rows < 50],
            len(frames),
        )


def refusal(data, wanted=None, **options):
    with pytest.raises(InputError) as caught:
        load(data, wanted, **options)
    return str(caught.value)


def save(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def save_column(folder, cells, separator=","):
    """The cells as the column `x`, beside one that says nothing about numbers."""
    return save(folder, f"x{separator}k\n" + "".join(f'"{c}"{separator}a\n' for c in cells))
