"""Rows on this machine: held in memory if they fit the budget, else streamed from disk."""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from foldwise.engine.places.disk import Spilled
from foldwise.engine.places.source import (
    Build,
    Kernel,
    Progress,
    S,
    Shard,
    Source,
    Transform,
    on_shard,
    reported,
)
from foldwise.engine.rows.blocks import Block, consolidate
from foldwise.errors import InputError
from foldwise.messages import say
from foldwise.system.files import Scratch
from foldwise.system.threads import parallel_map

# A thread takes at least this many numbers at a time, and many times the size of a summary.
_NUMBERS_PER_TASK, _NUMBERS_PER_COLUMN = 900_000, 40
_ALWAYS_ALLOWED = 200e6  # the budget sets this much aside for scratch


class Local:
    """Its temporary files go when it is closed."""

    def __init__(
        self, progress: Progress | None = None, room: Callable[[], float] | None = None
    ) -> None:
        """`room` gives the bytes that blocks may still take; without it there is no limit.

        Blocks are kept if they fit that room, or if many passes will read them.
        """
        self.progress, self.room = progress or Progress(), room
        self.name, self.in_memory = say("in memory"), True
        self._scratch = Scratch()

    def close(self) -> None:
        self._scratch.close()

    def map(self, function: Callable[[Any], S], items: Sequence[Any]) -> Iterable[S]:
        return reported(parallel_map(function, items), len(items), self.progress)

    def spare(self) -> float:
        return math.inf if self.room is None else max(self.room(), 0) + _ALWAYS_ALLOWED

    def require(self, size: float, purpose: str) -> None:
        if size > self.spare():
            raise InputError.saying(
                "{purpose} would take about {size:,.0f} MB, more than the memory limit "
                "leaves. Raise --memory-limit, or use fewer columns, folds or candidates.",
                purpose=purpose,
                size=size / 1e6,
            )

    def holds(self, size: float) -> bool:
        fits = self.room is not None and size <= self.room()
        if self.room is not None and not fits:
            self.name, self.in_memory = say("streamed from disk"), False
        return fits

    def source(
        self, build: Build, parts: Sequence[Any], width: int, size: int, *, many_passes: bool
    ) -> Source:
        shards = [functools.partial(build, part) for part in parts]
        kept = self.keep(shards, width, size) if self.holds(size) or many_passes else shards
        return LocalSource(kept, self, size)

    def keep(self, shards: Sequence[Shard], width: int, size: float) -> Sequence[Shard]:
        """Build the blocks once."""
        if self.room is not None and size > self.room():
            return list(self.map(lambda shard: Spilled(shard, width, self._scratch), shards))
        built = itertools.chain.from_iterable(self.map(lambda shard: list(shard()), shards))
        return [task.copy for task in _tasks(consolidate(built, width), width)]


def _tasks(blocks: Iterable[Block], width: int) -> Iterator[list[Block]]:
    """Cut by size alone, so that sums do not depend on the number of threads."""
    task: list[Block] = []
    size, enough = 0, max(_NUMBERS_PER_TASK, _NUMBERS_PER_COLUMN * width)
    for block in sorted(blocks, key=lambda block: block.cell):
        if size >= enough:
            yield task
            task, size = [], 0
        task.append(block)
        size += block.cost
    yield task


@dataclass(frozen=True)
class LocalSource:
    shards: Sequence[Shard]
    place: Local
    size: float
    counted: bool = True  # whether a pass over it is a pass over the table

    def __len__(self) -> int:
        return len(self.shards)

    def reduce(self, kernel: Kernel[S]) -> S:
        progress = self.place.progress if self.counted else Progress()
        progress.begin_pass()
        summaries = parallel_map(lambda shard: kernel(shard()), self.shards)
        return functools.reduce(operator.add, reported(summaries, len(self), progress))

    def visit(self, shard: int, kernel: Kernel[S]) -> S:
        return kernel(self.shards[shard]())

    def derive(self, transform: Transform, width: int, share: float) -> Source:
        shards = [functools.partial(on_shard, transform, shard) for shard in self.shards]
        size = self.size * share
        return LocalSource(
            self.place.keep(shards, width, size), self.place, size, self.counted and share == 1
        )
