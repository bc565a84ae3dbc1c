"""Rows on a Dask cluster. Workers keep them; only kernels and summaries travel."""

import functools
import operator
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from foldwise.engine.places.scheduler import Scheduler, beside
from foldwise.engine.places.source import (
    Build,
    Kernel,
    Progress,
    S,
    Source,
    Transform,
    on_shard,
    reported,
)
from foldwise.engine.rows.blocks import Block, consolidate
from foldwise.messages import say_counted
from foldwise.reading import to_polars
from foldwise.reading.storage.keepers import MemoryBatch, size_in_memory

_FAN_IN = 8
_CHUNKS_PER_THREAD = 4
_SPARE_BYTES = 1e9  # on the client and on any worker


@dataclass(frozen=True)
class _Blocks:
    """A shard that a worker keeps. Its size tells Dask when to spill it and not to move it."""

    blocks: list[Block]

    def __call__(self) -> list[Block]:
        return self.blocks

    def __sizeof__(self) -> int:
        return sum(8 * block.cost for block in self.blocks)


@dataclass(frozen=True)
class _Frame:
    """Likewise for rows that are not yet encoded."""

    frame: pl.DataFrame
    summary: Any = None

    def __sizeof__(self) -> int:
        return size_in_memory(self.frame)


@dataclass(frozen=True)
class _Remote:
    """Stands for a frame on a worker."""

    key: Hashable

    def frame(self) -> pl.DataFrame:
        kept: _Frame = beside(self.key)
        return kept.frame

    def read(self, fields: Sequence[str], offset: int, rows: int) -> list[pl.Series]:
        return MemoryBatch(self.frame()).read(fields, offset, rows)


def _make(function: Callable[[Any], tuple[pl.DataFrame, Any]], item: Any) -> _Frame:
    return _Frame(*function(item))


def _convert(table: Any) -> _Frame:
    return _Frame(to_polars(table))


def _build(build: Build, width: int, part: Any) -> _Blocks:
    return _Blocks(sorted(consolidate(build(part), width), key=lambda block: block.cell))


def _merge(*summaries: Any) -> Any:
    return functools.reduce(operator.add, summaries)


class Cluster:
    """A `Place` for the fit, and the `Workers` that keep a table while it is read."""

    def __init__(self, scheduler: Scheduler, progress: Progress) -> None:
        self.scheduler, self.progress = scheduler, progress
        self.in_memory = False
        self.name: str = say_counted(
            "on a cluster of {count} worker",
            "on a cluster of {count:,} workers",
            len(scheduler.threads),
        )
        self.at_once = _CHUNKS_PER_THREAD * sum(scheduler.threads)
        self._held: dict[Hashable, Any] = {}  # Dask makes one again if its worker is lost

    def _submit(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        def needs(item: Any) -> list[Any]:
            batches = getattr(item, "batches", ())
            return [self._held[batch.key] for batch in batches if isinstance(batch, _Remote)]

        return self.scheduler.submit(function, items, needs)

    def _hold(self, future: Any) -> _Remote:
        self._held[future.key] = future
        return _Remote(future.key)

    def map(self, function: Callable[[Any], S], items: Sequence[Any]) -> Iterable[S]:
        futures = deque(self._submit(function, items))
        results = (self.scheduler.result(futures.popleft()) for _ in items)
        return reported(results, len(items), self.progress)

    def make(
        self, function: Callable[[Any], tuple[pl.DataFrame, S]], items: Sequence[Any]
    ) -> Iterator[tuple[_Remote, S]]:
        futures = self._submit(functools.partial(_make, function), items)
        summaries = self.map(operator.attrgetter("summary"), futures)
        for future, summary in zip(futures, summaries, strict=True):
            yield self._hold(future), summary

    def compute(self, delayed: Sequence[Any]) -> list[_Remote]:
        return list(map(self._hold, self._submit(_convert, self.scheduler.compute(delayed))))

    def discard(self, batch: object) -> None:
        if isinstance(batch, _Remote):
            del self._held[batch.key]

    def agree(self, test: Callable[[], bool]) -> bool:
        return all(self.scheduler.on_every_worker(test).values())

    def spare(self) -> float:
        return _SPARE_BYTES

    def require(self, size: float, purpose: str) -> None:
        """Workers keep to the limits that they were started with."""

    def holds(self, size: float) -> bool:
        return True

    def source(
        self, build: Build, parts: Sequence[Any], width: int, size: int, *, many_passes: bool
    ) -> Source:
        return ClusterSource(self._submit(functools.partial(_build, build, width), parts), self)


@dataclass(frozen=True)
class ClusterSource:
    shards: Sequence[Any]  # futures; Dask builds one again if its worker is lost
    cluster: Cluster
    counted: bool = True

    def __len__(self) -> int:
        return len(self.shards)

    def reduce(self, kernel: Kernel[S]) -> S:
        scheduler = self.cluster.scheduler
        progress = self.cluster.progress if self.counted else Progress()
        progress.begin_pass()
        level = scheduler.submit(functools.partial(on_shard, kernel), self.shards)
        watched: list[Any] = []
        while len(level) > 1:
            groups = (level[start : start + _FAN_IN] for start in range(0, len(level), _FAN_IN))
            level = scheduler.combine(_merge, groups)
            watched = watched or level  # holding the leaves would keep every summary in memory

        def report() -> None:
            progress.advance(sum(merge.done() for merge in watched) / max(1, len(watched)))

        summary: S = scheduler.result(level[0], report)
        progress.advance(1)
        return summary

    def visit(self, shard: int, kernel: Kernel[S]) -> S:
        scheduler = self.cluster.scheduler
        [future] = scheduler.submit(functools.partial(on_shard, kernel), [self.shards[shard]])
        summary: S = scheduler.result(future)
        return summary

    def derive(self, transform: Transform, width: int, share: float) -> Source:
        build = functools.partial(_build, functools.partial(on_shard, transform), width)
        return ClusterSource(
            self.cluster.scheduler.submit(build, self.shards),
            self.cluster,
            counted=self.counted and share == 1,
        )
