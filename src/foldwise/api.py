"""`foldwise.fit`, and the result that it returns."""

import difflib
import functools
from contextlib import ExitStack, closing
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import msgspec

from foldwise.budget import limit_in_bytes, room_for_blocks, threads_within
from foldwise.errors import InputError
from foldwise.files import PathLike, replacing, write_text
from foldwise.model.storage import to_json
from foldwise.protocol.options import Options
from foldwise.protocol.result import Findings
from foldwise.protocol.steps import four_steps
from foldwise.sources.cluster import Cluster
from foldwise.sources.local import Local
from foldwise.sources.scheduler import Scheduler
from foldwise.sources.source import Place, Progress
from foldwise.tables.reading import ReadOptions, open_table
from foldwise.tables.writing import write_csv
from foldwise.threads import thread_count, threads

_OWN_REPORT = b'<meta name="generator" content="foldwise'


@dataclass(frozen=True, repr=False)
class Result(Findings):
    """What `fit` found. `model` is step 4's; `test` scores step 2's."""

    def __repr__(self) -> str:
        from foldwise.screen.findings import findings_screen
        from foldwise.screen.output import as_text

        return as_text(findings_screen(self))

    def _repr_html_(self) -> str:
        from foldwise.report import notebook_html

        return notebook_html(self)

    def report(self, path: PathLike = "report.html") -> None:
        """Write the report: one file that opens offline."""
        from foldwise.report import report_html

        write_text(path, report_html(self))

    def save(self, folder: PathLike, *, report: bool = True) -> None:
        """Write model.json, splits.csv and report.html. A failure replaces none of them."""
        page = Path(folder, "report.html")
        with ExitStack() as files:
            model = files.enter_context(replacing(Path(folder, "model.json")))
            model.write_text(to_json(self.model), encoding="utf-8")
            with files.enter_context(replacing(Path(folder, "splits.csv"))).open("wb") as out:
                write_csv(self.splits.frames(), out)
            if report:
                self.report(files.enter_context(replacing(page)))
        if not report and page.is_file() and _OWN_REPORT in page.read_bytes()[:2000]:
            page.unlink()  # it describes the model that was just replaced


def fit(
    data: Any,
    target: str | None = None,
    *,
    out: PathLike | None = None,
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
    so on. docs/reference.md lists them all. Nothing is written unless `out` names a folder.

    Raises InputError for data or options that must be mended, and ConvergenceError for a fit
    that has no optimum or did not reach it.
    """
    limit = limit_in_bytes(memory_limit)
    chosen, said = _sort_options(target, options)
    reading = ReadOptions(**said, memory_limit=limit)
    count = threads_within(limit, thread_count(n_jobs))
    if scheduler is not None and client is not None:
        raise InputError("Give a scheduler's address or a client, not both.")
    with ExitStack() as stack:
        progress, cluster = progress or Progress(), None
        if scheduler is not None or client is not None:
            cluster = Cluster(stack.enter_context(Scheduler(scheduler, client)), progress)
        room = functools.partial(room_for_blocks, limit, count)
        place: Place = cluster or stack.enter_context(closing(Local(progress, room)))
        raw = stack.enter_context(open_table(data, reading, cluster))
        stack.enter_context(threads(count))
        findings = four_steps(raw, chosen, place)
    model = msgspec.structs.replace(findings.model, missing_words=reading.na)
    result = Result(**{**vars(findings), "model": model, "options": {**findings.options, **said}})
    if out is not None:
        result.save(out, report=not chosen.no_report)
    return result


def _sort_options(target: str | None, options: dict[str, Any]) -> tuple[Options, dict[str, Any]]:
    """Those of the fit, and those of reading."""
    of_fit, of_reading = ({field.name for field in fields(kind)} for kind in (Options, ReadOptions))
    for name in options.keys() - of_fit - of_reading:
        near = difflib.get_close_matches(name, of_fit | of_reading, n=1)
        raise TypeError(
            f"fit() has no option '{name}'." + (f" Did you mean '{near[0]}'?" if near else "")
        )
    given = {name: value for name, value in options.items() if value is not None}
    said = {name: value for name, value in given.items() if name in of_reading and value != ()}
    chosen = Options(target, **{name: value for name, value in given.items() if name in of_fit})
    return chosen, said
