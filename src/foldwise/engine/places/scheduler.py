"""The connection to a Dask scheduler: sending tasks, and explaining its failures."""

import asyncio
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from importlib import metadata
from typing import Any

from foldwise.errors import InputError, import_extra
from foldwise.messages import say
from foldwise.system.threads import serial_blas

_CONNECT_SECONDS, _WORKER_SECONDS, _POLL_SECONDS = 5, 30, 0.5

_beside: ContextVar[dict[Hashable, Any]] = ContextVar("beside")


def beside(key: Hashable) -> Any:
    """In a task: the value of a future that it was sent to run beside."""
    return _beside.get()[key]


@dataclass(frozen=True, eq=False)
class _Opaque:
    """Keeps Dask from searching a value for tasks."""

    value: Any

    def itself(self) -> "_Opaque":
        return self


def _call(function: _Opaque, item: Any, keys: _Opaque, values: list[Any]) -> Any:
    token = _beside.set(dict(zip(keys.value, values, strict=True)))
    try:
        with serial_blas:
            return function.value(item.value if isinstance(item, _Opaque) else item)
    finally:
        _beside.reset(token)


class Scheduler(ExitStack):
    """Connects to `address`, or uses a `client` that it leaves open and as it found it."""

    def __init__(self, address: str | None, client: Any) -> None:
        super().__init__()
        self._dask = import_extra("distributed", "dask")
        try:
            if client is None:
                options = {"timeout": _CONNECT_SECONDS, "set_as_default": False}
                client = self.enter_context(self._dask.Client(address, **options))
            self.client = client
            self._live: weakref.WeakSet[Any] = weakref.WeakSet()
            self.callback(self._release)
            self._check_versions()
            self.threads: list[int] = list(client.nthreads().values())  # of each worker
        except (OSError, ValueError) as error:
            self.close()
            if isinstance(error, InputError):
                raise
            raise InputError.saying(
                "Cannot reach a Dask scheduler with workers at {address}. Check the address, "
                "and that `dask scheduler` and `dask worker` are running.",
                address=address or say("the given client"),
            ) from error

    def _check_versions(self) -> None:
        def version() -> (
            str | None
        ):  # nested, so that it is sent whole to a worker that lacks foldwise
            from importlib import metadata

            found = metadata.distributions(name="foldwise")
            return next((package.version for package in found), None)

        self.client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        own = metadata.version("foldwise")
        for worker, theirs in self.client.run(version).items():
            if theirs != own:
                raise InputError.saying(
                    "foldwise is {own} here and {theirs} on the worker {worker}. Install the "
                    "same version on every worker.",
                    own=own,
                    theirs=theirs or say("not installed"),
                    worker=worker,
                )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            failures = OSError, self._dask.KilledWorker, self._dask.CancelledError
            # Once a client has lost its scheduler, each of its methods fails in its own way.
            connected = self.client.status == "running"
            if connected and not isinstance(error, failures):
                raise
            cause = (
                str(error) or type(error).__name__ if connected else say("the connection was lost")
            )
            raise InputError.saying(
                "The cluster could not finish the work ({cause}). Check that the scheduler is "
                "up and that its workers have enough memory.",
                cause=cause,
            ) from error

    def _own(self, futures: Iterable[Any]) -> list[Any]:
        owned = list(futures)
        self._live.update(owned)
        return owned

    def _release(self) -> None:
        """A traceback that someone keeps would otherwise keep the rows on the workers."""
        for future in list(self._live):
            future.release()

    def on_every_worker(self, function: Callable[[], Any]) -> dict[str, Any]:
        with self._explained():
            return dict(self.client.run(function))

    def compute(self, delayed: Sequence[Any]) -> list[Any]:
        with self._explained():
            return self._own(self.client.compute(delayed))

    def combine(self, function: Callable[..., Any], groups: Iterable[Sequence[Any]]) -> list[Any]:
        """A future for the function of each group of futures."""
        with self._explained():
            return self._own(self.client.submit(function, *group, pure=False) for group in groups)

    def submit(
        self,
        function: Callable[[Any], Any],
        items: Sequence[Any],
        needs: Callable[[Any], list[Any]] = lambda item: [],
    ) -> list[Any]:
        """A future for each item, which may be one itself. `needs` lists those it runs beside."""
        if not items:
            return []
        # Sent once, and as a task, so that it survives the loss of any worker.
        sent = self.combine(_Opaque(function).itself, [()]) * len(items)
        wrapped = [item if isinstance(item, self._dask.Future) else _Opaque(item) for item in items]
        futures = list(map(needs, items))
        keys = [_Opaque([future.key for future in own]) for own in futures]
        with self._explained():
            return self._own(self.client.map(_call, sent, wrapped, keys, futures, pure=False))

    def result(self, future: Any, waiting: Callable[[], None] = lambda: None) -> Any:
        with self._explained():
            # A timeout on the future itself would start a long transfer again at every poll.
            gather = self.client.gather(future, asynchronous=True)
            arrival = asyncio.run_coroutine_threadsafe(gather, self.client.loop.asyncio_loop)
            while not wait([arrival], _POLL_SECONDS).done:
                self.client.wait_for_workers(1, timeout=_WORKER_SECONDS)
                waiting()
            return arrival.result()
