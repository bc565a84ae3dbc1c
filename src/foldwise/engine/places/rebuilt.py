"""Blocks that are built again for each pass, unless they are being held."""

import functools
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from foldwise.engine.places.source import Build, Kernel, Place, S, Source, Transform, composed


@dataclass(eq=False)
class Rebuilt:
    """A source for one of several encodings of a table, which would be too large to keep together.

    `held` has the same blocks at hand, for as long as a fit makes many passes over them.
    """

    place: Place
    build: Build
    parts: Sequence[Any]
    size: int
    held: Source | None = None

    def release(self, build: Build | None = None) -> None:
        """Hold the blocks no longer. `build` may make only those that will still be read."""
        self.held, self.build = None, build or self.build

    def __len__(self) -> int:
        return len(self.parts if self.held is None else self.held)

    def reduce(self, kernel: Kernel[S]) -> S:
        if self.held is not None:
            return self.held.reduce(kernel)
        self.place.progress.begin_pass()
        return functools.reduce(operator.add, self._summaries(kernel, self.parts))

    def visit(self, shard: int, kernel: Kernel[S]) -> S:
        if self.held is not None:
            return self.held.visit(shard, kernel)
        [summary] = self._summaries(kernel, [self.parts[shard]])
        return summary

    def derive(self, transform: Transform, width: int, share: float) -> Source:
        if self.held is not None:
            return self.held.derive(transform, width, share)
        build, size = functools.partial(composed, transform, self.build), int(self.size * share)
        return self.place.source(build, self.parts, width, size, many_passes=True)

    def _summaries(self, kernel: Kernel[S], parts: Sequence[Any]) -> Iterable[S]:
        return self.place.map(functools.partial(composed, kernel, self.build), parts)
