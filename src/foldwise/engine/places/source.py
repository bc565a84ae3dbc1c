"""What the rest of foldwise knows about where rows live."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeVar

from foldwise.engine.rows.blocks import Block

S = TypeVar("S")

Shard = Callable[[], Iterable[Block]]  # builds or fetches some blocks
Build = Callable[[Any], Iterable[Block]]
Kernel = Callable[[Iterable[Block]], S]  # summarises some blocks; summaries add with +
Transform = Callable[[Iterable[Block]], Iterable[Block]]


class Progress:
    """Counts passes over the rows. A subclass can show them."""

    def __init__(self) -> None:
        self.passes = 0

    def step(self, name: str, rows: int) -> None:
        """A stage of the work begins, on a table of this many rows."""

    def begin_pass(self) -> None:
        self.passes += 1

    def advance(self, share: float) -> None:
        """This share of the pass is done."""


def reported(results: Iterable[S], count: int, progress: Progress) -> Iterator[S]:
    for done, result in enumerate(results, 1):
        progress.advance(done / count)
        yield result


class Source(Protocol):
    def __len__(self) -> int:
        """The number of shards."""

    def reduce(self, kernel: Kernel[S]) -> S:
        """The sum of the kernel's summaries of every shard, added in a fixed order."""

    def visit(self, shard: int, kernel: Kernel[S]) -> S:
        """The kernel's result on one shard, for mini-batch descent."""

    def derive(self, transform: Transform, width: int, share: float) -> "Source":
        """A source made from these blocks, with `width` columns and `share` of their size."""


class Place(Protocol):
    """This machine or a cluster."""

    @property
    def name(self) -> str: ...

    @property
    def in_memory(self) -> bool: ...

    @property
    def progress(self) -> Progress: ...

    def map(self, function: Callable[[Any], S], items: Sequence[Any]) -> Iterable[S]:
        """The function's results in order, each computed where its partition is read."""

    def spare(self) -> float:
        """The bytes that summaries may take."""

    def require(self, size: float, purpose: str) -> None:
        """Refuse work that needs more bytes than the memory limit leaves."""

    def holds(self, size: float) -> bool:
        """Whether blocks of so many bytes fit. If not, the place's name says so from then on."""

    def source(
        self, build: Build, parts: Sequence[Any], width: int, size: int, *, many_passes: bool
    ) -> Source:
        """The blocks built from each part: `width` columns, and about `size` bytes in all."""


@dataclass(frozen=True)
class View:
    """A source whose blocks are made from another's whenever they are read, and never kept."""

    source: Source
    transform: Transform

    def __len__(self) -> int:
        return len(self.source)

    def reduce(self, kernel: Kernel[S]) -> S:
        return self.source.reduce(partial(composed, kernel, self.transform))

    def visit(self, shard: int, kernel: Kernel[S]) -> S:
        return self.source.visit(shard, partial(composed, kernel, self.transform))

    def derive(self, transform: Transform, width: int, share: float) -> Source:
        return self.source.derive(partial(composed, transform, self.transform), width, share)


def composed(kernel: Kernel[S], make: Build, given: Any) -> S:
    """The kernel's result on the blocks that `make` gives. A partial of it can go to a worker."""
    return kernel(make(given))


def on_shard(kernel: Kernel[S], shard: Shard) -> S:
    return kernel(shard())
