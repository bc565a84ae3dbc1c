"""A progress bar on standard error, for work that turns out to be long."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from foldwise.engine.places.source import Progress
from foldwise.messages import catalogue, say

_QUIET_SECONDS = 0.7


class _Bar(Progress):
    def __init__(self) -> None:
        super().__init__()
        self.bar = bars.Progress(
            bars.TextColumn("{task.description}"),
            bars.BarColumn(),
            bars.TextColumn("{task.fields[rows]}"),
            bars.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._task, self._name, self._rows = self.bar.add_task("", total=1, rows=""), "", 1
        self._catalogue = catalogue()  # the threads that advance the bar do not inherit it
        self._shown_from = time.monotonic() + _QUIET_SECONDS

    def step(self, name: str, rows: int) -> None:
        self._name, self._rows = name, rows
        self.advance(0)

    def advance(self, share: float) -> None:
        label = say("{step}, pass {number}", step=self._name, number=max(1, self.passes))
        # Rich stops a task's clock when it completes, so the bar never quite does.
        done = min(share * self._rows, self._rows - 0.01)
        count = say("{done:,.0f} of {total:,} rows", done=done, total=self._rows)
        words, rows = (own.translated(self._catalogue) for own in (label, count))
        self.bar.update(self._task, description=words, completed=done, total=self._rows, rows=rows)
        if time.monotonic() > self._shown_from:
            self.bar.start()


@contextmanager
def progress_bar() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield Progress()
        return
    shown = _Bar()
    try:
        yield shown
    finally:
        shown.bar.live.stop()
