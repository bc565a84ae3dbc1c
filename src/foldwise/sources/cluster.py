"""Rows on a Dask cluster. Workers keep their blocks; only kernels and summaries travel."""

import functools
import operator
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from importlib import metadata
from typing import Any

from foldwise.errors import FoldwiseError, InputError, import_extra
from foldwise.sources.source import Kernel, Progress, S, Shard, Source, Transform, reported
from foldwise.tables.blocks import Block, consolidate
from foldwise.threads import serial_blas

_CONNECT_SECONDS, _WORKER_SECONDS, _POLL_SECONDS = 5, 30, 0.5
_FAN_IN = 8


@dataclass(frozen=True)
class _Blocks:
    """A shard that a worker keeps. Its size tells Dask when to spill it and not to move it."""

    blocks: list[Block]

    def __call__(self) -> list[Block]:
        return self.blocks

    def __sizeof__(self) -> int:
        return sum(8 * block.cost for block in self.blocks)


def _keep(width: int, shard: Shard) -> _Blocks:
    return _Blocks(sorted(consolidate(shard(), width), key=lambda block: block.cell))


def _derive(transform: Transform, width: int, shard: Shard) -> _Blocks:
    return _keep(width, lambda: transform(shard()))


def _summarise(kernel: Kernel[S], shard: Shard) -> S:
    return kernel(shard())


@dataclass(frozen=True)
class Remote:
    """Stands for something on a worker. A task on an item that holds one runs beside it."""

    key: Hashable

    def get(self) -> Any:
        return _beside.get()


_beside: ContextVar[Any] = ContextVar("beside")


def _call(function: "_Opaque", item: Any, beside: Any) -> Any:
    token = _beside.set(beside)
    try:
        with serial_blas:
            return function.value(item.value if isinstance(item, _Opaque) else item)
    finally:
        _beside.reset(token)


def _remote_in(item: Any) -> Remote | None:
    """In a shard, a partition or a piece."""
    item = item.args[0] if isinstance(item, functools.partial) else item
    item = getattr(item, "piece", item)
    item = getattr(item, "frame", item)
    return item if isinstance(item, Remote) else None


def _merge(*summaries: Any) -> Any:
    return functools.reduce(operator.add, summaries)


class Cluster(ExitStack):
    """Connects to `scheduler`, or uses a `client` that it leaves open."""

    def __init__(self, scheduler: str | None, client: Any, progress: Progress) -> None:
        super().__init__()
        self.dask, self.progress = import_extra("distributed", "dask"), progress
        self._held: dict[Remote | None, Any] = {}
        try:
            if client is None:
                options = {"timeout": _CONNECT_SECONDS, "set_as_default": False}
                client = self.enter_context(self.dask.Client(scheduler, **options))
            self.client = client
            self.workers = self._check_workers()
        except (OSError, ValueError) as error:
            self.close()
            if isinstance(error, InputError):
                raise
            raise InputError(
                f"Cannot reach a Dask scheduler with workers at {scheduler or 'the given client'}. "
                "Check the address, and that `dask scheduler` and `dask worker` are running."
            ) from error
        self.name = f"on a cluster of {self.workers} worker{'s' * (self.workers != 1)}"

    def _check_workers(self) -> int:
        def version() -> str:  # nested, so that it is sent whole to a worker that lacks foldwise
            from importlib import metadata

            found = metadata.distributions(name="foldwise")
            return next((package.version for package in found), "not installed")

        self.client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        versions, own = self.client.run(version), metadata.version("foldwise")
        for worker, theirs in versions.items():
            if theirs != own:
                raise InputError(
                    f"foldwise is {own} here and {theirs} on the worker {worker}. "
                    "Install the same version on every worker."
                )
        return len(versions)

    def submit(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """The function is sent once, as a task, so it survives the loss of any worker."""
        sent = self.client.submit(_Opaque(function).itself, pure=False)
        wrapped = [item if isinstance(item, self.dask.Future) else _Opaque(item) for item in items]
        beside = [self._held.get(_remote_in(item)) for item in items]
        return list(self.client.map(_call, [sent] * len(items), wrapped, beside, pure=False))

    def hold(self, delayed: Sequence[Any]) -> list[Remote]:
        """Compute these on the workers, and keep them there."""
        futures = self.client.compute(delayed)
        self._held |= {Remote(future.key): future for future in futures}
        return [Remote(future.key) for future in futures]

    def result(self, future: Any, waiting: Callable[[], None] = lambda: None) -> Any:
        with self._failures():
            while True:
                try:
                    return future.result(timeout=_POLL_SECONDS)
                except TimeoutError:
                    self.client.wait_for_workers(1, timeout=_WORKER_SECONDS)
                    waiting()

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except FoldwiseError:
            raise
        except (OSError, self.dask.KilledWorker, self.dask.CancelledError) as error:
            raise InputError(
                f"The cluster could not finish the work ({str(error) or type(error).__name__}). "
                "Check that the scheduler is up and that its workers have enough memory."
            ) from error

    def map(self, function: Callable[[Any], S], partitions: Sequence[Any]) -> Iterable[S]:
        futures = deque(self.submit(function, partitions))
        results = (self.result(futures.popleft()) for _ in partitions)
        return reported(results, len(partitions), self.progress)

    def require(self, size: float, purpose: str) -> None:
        """Workers keep to the limits that they were started with."""

    def source(
        self, shards: Sequence[Shard], width: int, size: int, *, many_passes: bool
    ) -> Source:
        return ClusterSource(self.submit(functools.partial(_keep, width), shards), self)


class _Opaque:
    """Keeps Dask from searching a value for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def itself(self) -> "_Opaque":
        return self


@dataclass(frozen=True)
class ClusterSource:
    shards: Sequence[Any]  # futures; Dask builds one again if its worker is lost
    cluster: Cluster
    counted: bool = True

    def __len__(self) -> int:
        return len(self.shards)

    def reduce(self, kernel: Kernel[S]) -> S:
        cluster = self.cluster
        progress = cluster.progress if self.counted else Progress()
        progress.begin_pass()
        level = cluster.submit(functools.partial(_summarise, kernel), self.shards)
        watched: list[Any] = []
        while len(level) > 1:
            groups = (level[start : start + _FAN_IN] for start in range(0, len(level), _FAN_IN))
            level = [cluster.client.submit(_merge, *group, pure=False) for group in groups]
            watched = watched or level  # holding the leaves would keep every summary in memory

        def report() -> None:
            progress.advance(sum(merge.done() for merge in watched) / max(1, len(watched)))

        summary: S = cluster.result(level[0], report)
        progress.advance(1)
        return summary

    def visit(self, shard: int, kernel: Kernel[S]) -> S:
        [future] = self.cluster.submit(functools.partial(_summarise, kernel), [self.shards[shard]])
        summary: S = self.cluster.result(future)
        return summary

    def derive(self, transform: Transform, width: int, share: float) -> Source:
        shards = self.cluster.submit(functools.partial(_derive, transform, width), self.shards)
        return ClusterSource(shards, self.cluster, counted=False)
