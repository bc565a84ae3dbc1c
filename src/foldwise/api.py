"""`foldwise.fit`, and the result that it returns."""

import difflib
import functools
import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import msgspec

from foldwise.arguments import plain
from foldwise.engine.places.cluster import Cluster
from foldwise.engine.places.local import Local
from foldwise.engine.places.scheduler import Scheduler
from foldwise.engine.places.source import Place, Progress
from foldwise.errors import InputError
from foldwise.model.storage import to_json
from foldwise.options import Options
from foldwise.reading import ReadOptions, open_table
from foldwise.system.budget import limit_in_bytes, room_for_blocks, threads_within
from foldwise.system.files import PathLike, Writer, write_file, write_together
from foldwise.system.forking import refuse_broken_fork
from foldwise.system.overwriting import MODEL, PAGE, SPLITS, FilesRead, is_ours, refuse_foreign
from foldwise.system.safe_csv import save_csv
from foldwise.system.threads import thread_count, threads
from foldwise.workflow.findings import Findings
from foldwise.workflow.steps import four_steps

_FILES = ("model.json", "splits.csv", "report.html")


@dataclass(frozen=True, repr=False)
class Result(Findings):
    """What `fit` found. `model` is step 4's; `test` scores step 2's."""

    _inputs: FilesRead = field(default_factory=FilesRead, kw_only=True)

    def __repr__(self) -> str:
        from foldwise.terminal.fit_screen import fit_screen
        from foldwise.terminal.output import as_text

        return as_text(fit_screen(self))

    def _repr_html_(self) -> str:
        from foldwise.report import notebook_html

        return notebook_html(self)

    def report(self, path: PathLike = "report.html") -> None:
        """Write the report: one file that opens offline. It replaces only an earlier report."""
        refuse_broken_fork()
        self._inputs.protect(path)
        refuse_foreign(path, PAGE)
        write_file(path, self._write_report)

    def save(self, folder: PathLike, *, report: bool = True) -> None:
        """Write model.json, splits.csv and report.html. A failure replaces none of them."""
        refuse_broken_fork()
        _check_folder(folder, self._inputs, report=report)
        model, splits, page = (Path(folder, name) for name in _FILES)
        writers: dict[Path, Writer | None] = {
            model: lambda path: path.write_text(to_json(self.model), encoding="utf-8"),
            splits: lambda path: save_csv(self.splits.frames(), path),
        }
        if report:
            writers[page] = self._write_report
        elif is_ours(page, PAGE):
            writers[page] = None  # it describes the model that is being replaced
        write_together(writers)

    def _write_report(self, path: Path) -> None:
        from foldwise.report import report_html

        path.write_text(report_html(self), encoding="utf-8")


def _check_folder(folder: PathLike, inputs: FilesRead, *, report: bool) -> None:
    if not isinstance(folder, str | os.PathLike):
        raise InputError(f"out takes the path of a folder; got {folder!r}.")
    model, splits, page = (Path(folder, name) for name in _FILES)
    # Anyone's table can have the columns of splits.csv, so it is known by its neighbours too.
    is_earlier_fit = is_ours(model, MODEL) or is_ours(page, PAGE)
    kinds = {model: MODEL, splits: SPLITS if is_earlier_fit else None}
    for path, kind in (kinds | {page: PAGE} if report else kinds).items():
        inputs.protect(path)
        refuse_foreign(path, kind)


def fit(
    data: Any,
    target: str | None = None,
    *,
    out: PathLike | Callable[[str], PathLike] | None = None,
    n_jobs: int | None = None,
    memory_limit: str | int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Cross-validate, retrain, score once on the test rows, and retrain on every row.

    `data` is a file, folder or glob, or a pandas, Polars, Arrow or Dask table. The keywords are
    the options of `foldwise fit` with underscores: `formula`, `features`, `drop`, `alpha`,
    `l1_ratio`, `degree`, `folds`, `test_size`, `group`, `time`, `weights`, `seed`, `sheet` and
    so on. docs/reference.md lists them all. Nothing is written unless `out` names a folder, or
    is a function from the data's name to one.

    Raises InputError for data or options that must be mended, and ConvergenceError for a fit
    that has no optimum or did not reach it.
    """
    limit = limit_in_bytes(memory_limit)
    chosen, said = _sort_options(target, options)
    reading = ReadOptions(**said, memory_limit=limit)
    count = threads_within(limit, thread_count(n_jobs))
    if scheduler is not None and client is not None:
        raise InputError("Give a scheduler's address or a client, not both.")
    report = not chosen.no_report
    if out is not None and not callable(out):  # reading alone can take long
        _check_folder(out, FilesRead.of(data), report=report)
    with ExitStack() as stack:
        progress, cluster = progress or Progress(), None
        if scheduler is not None or client is not None:
            cluster = Cluster(stack.enter_context(Scheduler(scheduler, client)), progress)
        room = functools.partial(room_for_blocks, limit, count)
        place: Place = cluster or stack.enter_context(closing(Local(progress, room)))
        raw = stack.enter_context(open_table(data, reading, cluster))
        inputs, folder = FilesRead.of(data, raw.files), out(raw.name) if callable(out) else out
        if folder is not None:
            _check_folder(folder, inputs, report=report)
        stack.enter_context(threads(count))
        findings = four_steps(raw, chosen, place)
    model = msgspec.structs.replace(findings.model, missing_words=reading.na)
    default = ReadOptions(memory_limit=limit)
    changed = {
        name: plain(getattr(reading, name))
        for name in said
        if getattr(reading, name) != getattr(default, name)
    }
    found = {**vars(findings), "model": model, "options": findings.options | changed}
    result = Result(**found, _inputs=inputs)
    if folder is not None:
        result.save(folder, report=report)
    return result


def _sort_options(target: str | None, options: dict[str, Any]) -> tuple[Options, dict[str, Any]]:
    """Those of the fit, and those of reading."""
    of_fit, of_reading = ({entry.name for entry in fields(kind)} for kind in (Options, ReadOptions))
    for name in options.keys() - of_fit - of_reading:
        near = difflib.get_close_matches(name, of_fit | of_reading, n=1)
        raise TypeError(
            f"fit() has no option '{name}'." + (f" Did you mean '{near[0]}'?" if near else "")
        )
    given = {name: value for name, value in options.items() if value is not None}
    said = {name: value for name, value in given.items() if name in of_reading}
    chosen = Options(target, **{name: value for name, value in given.items() if name in of_fit})
    return chosen, said
