"""`foldwise.fit`, and the result that it returns."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal, Unpack, cast

import msgspec
import numpy as np
import polars as pl

from foldwise.declaration import (
    Errors,
    LinkName,
    Missing,
    MostShapes,
    Rule,
    SolverName,
    Task,
    declared,
)
from foldwise.engine.places.cluster import Cluster
from foldwise.engine.places.local import Local
from foldwise.engine.places.scheduler import Scheduler
from foldwise.engine.places.source import Place, Progress
from foldwise.errors import InputError
from foldwise.keywords import ReadKeywords, for_python
from foldwise.language import speaking
from foldwise.model.storage import to_json
from foldwise.options import Options
from foldwise.reading import ReadOptions, open_table
from foldwise.system.budget import room_for_blocks, threads_within
from foldwise.system.files import PathLike, Writer, write_file, write_together
from foldwise.system.forking import refuse_broken_fork
from foldwise.system.overwriting import (
    HELD_OUT,
    LOSSES,
    MODEL,
    PAGE,
    SPLITS,
    FilesRead,
    is_ours,
    refuse_foreign,
)
from foldwise.system.safe_csv import save_csv
from foldwise.system.threads import thread_count, threads
from foldwise.workflow.comparing.record import FILE_NAME, record_of, write_record
from foldwise.workflow.findings import Findings
from foldwise.workflow.results.as_json import as_dict
from foldwise.workflow.row_margins import prediction_columns
from foldwise.workflow.steps import four_steps

_FILES = ("model.json", "splits.csv", "report.html", FILE_NAME, "held_out.csv")


@dataclass(frozen=True, repr=False)
class Result(Findings):
    """What `fit` found. `model` is step 4's; `test` scores step 2's."""

    _inputs: FilesRead = field(default_factory=FilesRead, kw_only=True)
    _language: str | None = field(default=None, kw_only=True)

    def __repr__(self) -> str:
        from foldwise.terminal.fit_screen import fit_screen
        from foldwise.terminal.output import as_text

        with speaking(self._language):
            return as_text(fit_screen(self))

    def _repr_html_(self) -> str:
        from foldwise.report import notebook_html

        with speaking(self._language):
            return notebook_html(self)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        with speaking(self._language):
            return as_dict(self)

    def held_out_frames(self) -> Iterator[pl.DataFrame]:
        """`held_out_predictions` in pieces, for a table that is too long to hold."""
        kept = self.row_margins
        target = msgspec.structs.replace(self.model.target, correction=kept.correction)
        model = msgspec.structs.replace(self.model, target=target)
        if target.cutpoints:  # the margins that were kept are log odds against the first class
            target = msgspec.structs.replace(target, cutpoints=())
            model = msgspec.structs.replace(model, task="logistic", target=target)
        pieces = kept.in_order() if self.validation or self.test else [np.empty(0, kept.kind)]
        return self.splits.labelled(
            (own["row"], own["part"], prediction_columns(model, own["margins"])) for own in pieces
        )

    def held_out_predictions(self) -> pl.DataFrame:
        """`row`, `part` and the columns of `predict`, for every validated row and test row.

        Each is predicted by the model that did not see it: its fold's, in the first repeat, or
        step 2's. `row` counts the table's rows from 0.
        """
        refuse_broken_fork()
        return pl.concat(self.held_out_frames()).cast({"part": pl.String})

    @for_python
    def report(self, path: PathLike = "report.html", *, language: str | None = None) -> None:
        """Write the report: one file that opens offline. It replaces only an earlier report."""
        refuse_broken_fork()
        self._inputs.protect(path)
        refuse_foreign(path, PAGE)
        write_file(path, self._write_report)

    @for_python
    def save(
        self,
        folder: PathLike,
        *,
        report: bool = True,
        held_out: bool = False,
        language: str | None = None,
    ) -> None:
        """Write model.json, splits.csv, losses.json and report.html. A failure replaces none.

        `held_out` adds held_out.csv, with the `held_out_predictions`.
        """
        refuse_broken_fork()
        _check_folder(folder, self._inputs, report=report, held_out=held_out)
        model, splits, page, losses, predictions = (Path(folder, name) for name in _FILES)
        writers: dict[Path, Writer | None] = {
            model: lambda path: path.write_text(to_json(self.model), encoding="utf-8"),
            splits: lambda path: save_csv(self.splits.frames(), path),
            losses: lambda path: write_record(record_of(self), path),
        }
        if held_out:
            writers[predictions] = lambda path: save_csv(self.held_out_frames(), path)
        elif _is_earlier_fit(model, page) and is_ours(predictions, HELD_OUT):
            writers[predictions] = None  # they are those of the model that is being replaced
        if report:
            writers[page] = self._write_report
        elif is_ours(page, PAGE):
            writers[page] = None  # it describes the model that is being replaced
        write_together(writers)

    def _write_report(self, path: Path) -> None:
        from foldwise.report import report_html

        path.write_text(report_html(self), encoding="utf-8")


def _is_earlier_fit(model: Path, page: Path) -> bool:
    """Anyone's table can have the columns of foldwise's, so they are known by their neighbours."""
    return is_ours(model, MODEL) or is_ours(page, PAGE)


def _check_folder(folder: PathLike, inputs: FilesRead, *, report: bool, held_out: bool) -> None:
    if not isinstance(folder, str | os.PathLike):
        raise InputError.saying("out takes the path of a folder; got {folder!r}.", folder=folder)
    model, splits, page, losses, predictions = (Path(folder, name) for name in _FILES)
    is_earlier_fit = _is_earlier_fit(model, page)
    kinds = {model: MODEL, splits: SPLITS if is_earlier_fit else None, losses: LOSSES}
    if held_out or (is_earlier_fit and is_ours(predictions, HELD_OUT)):  # replaced, or removed
        kinds[predictions] = HELD_OUT if is_earlier_fit else None
    for path, kind in (kinds | {page: PAGE} if report else kinds).items():
        inputs.protect(path)
        refuse_foreign(path, kind)


@for_python
def fit(
    data: Any,
    target: str | None = None,
    *,
    formula: str | None = None,
    features: Iterable[str] | None = None,
    drop: Iterable[str] | None = None,
    categorical: Iterable[str] | None = None,
    baseline: Mapping[str, str | float] | None = None,
    task: Task | None = None,
    quantile: float | None = None,
    order: Iterable[str] | None = None,
    power: float | None = None,
    link: LinkName | None = None,
    positive: str | float | None = None,
    shapes: MostShapes | None = None,
    alpha: float | Iterable[float] | None = None,
    l1_ratio: float | Iterable[float] | None = None,
    degree: int | Iterable[int] | None = None,
    no_intercept: bool | None = None,
    unpenalised: Iterable[str] | None = None,
    penalty_factors: Mapping[str, float] | None = None,
    max_bands: int | None = None,
    max_effects: int | Literal["all"] | None = None,
    straight: Iterable[str] | None = None,
    no_pairs: Iterable[str] | None = None,
    focus: Iterable[str] | None = None,
    holidays: str | None = None,
    text: Iterable[str] | None = None,
    increasing: Iterable[str] | None = None,
    decreasing: Iterable[str] | None = None,
    folds: int | Literal["loo"] | None = None,
    repeats: int | None = None,
    test_size: float | None = None,
    select: Rule | None = None,
    fold_column: str | None = None,
    group: str | None = None,
    time: str | None = None,
    gap: float | str | timedelta | None = None,
    weights: str | None = None,
    counts: str | None = None,
    exposure: str | None = None,
    trials: str | None = None,
    seed: int | None = None,
    missing: Missing | None = None,
    se: Errors | None = None,
    cluster: Iterable[str] | None = None,
    firth: bool | None = None,
    threshold: float | Literal["cv"] | None = None,
    solver: SolverName | None = None,
    learning_rate: float | None = None,
    max_iter: int | None = None,
    start: Mapping[str, Any] | None = None,
    no_report: bool | None = None,
    held_out: bool | None = None,
    out: PathLike | Callable[[str], PathLike] | None = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    progress: Progress | None = None,
    language: str | None = None,
    **reading: Unpack[ReadKeywords],
) -> Result:
    """Cross-validate, retrain, score once on the test rows, and retrain on every row.

    `data` is a file, folder or glob, or a pandas, Polars, Arrow or Dask table. The keywords are
    the options of `foldwise fit` with underscores, and None is each one's default. Nothing is
    written unless `out` names a folder, or is a function from the data's name to one.
    `language`, "en" or "ko", is that of errors, and of the result when it is shown or reported.

    Raises InputError for data or options that must be mended, and ConvergenceError for a fit
    that has no optimum or did not reach it.
    """
    given = locals()  # the keywords, as nothing else is defined yet
    chosen = Options(**{name: given[name] for name in declared(Options)})
    of_reading = ReadOptions.given(**reading)
    limit = cast(int, of_reading.memory_limit)
    count = threads_within(limit, thread_count(n_jobs))
    if scheduler is not None and client is not None:
        raise InputError.saying("Give a scheduler's address or a client, not both.")
    files = {"report": not chosen.no_report, "held_out": chosen.held_out}
    if chosen.held_out and out is None:
        raise InputError.saying(
            "--held-out writes a file, so it needs --out too. For a table, leave it out and "
            "call the result's held_out_predictions()."
        )
    if out is not None and not callable(out):  # reading alone can take long
        _check_folder(out, FilesRead.of(data), **files)
    with ExitStack() as stack:
        progress, workers = progress or Progress(), None
        if scheduler is not None or client is not None:
            workers = Cluster(stack.enter_context(Scheduler(scheduler, client)), progress)
        room = functools.partial(room_for_blocks, limit, count)
        place: Place = workers or stack.enter_context(closing(Local(progress, room)))
        raw = stack.enter_context(open_table(data, of_reading, workers))
        inputs, folder = FilesRead.of(data, raw.files), out(raw.name) if callable(out) else out
        if folder is not None:
            _check_folder(folder, inputs, **files)
        stack.enter_context(threads(count))
        findings = four_steps(raw, chosen, place)
    model = msgspec.structs.replace(findings.model, missing_words=of_reading.na)
    found = {**vars(findings), "model": model, "options": chosen.said | of_reading.said}
    result = Result(**found, _inputs=inputs, _language=language)
    if folder is not None:
        result.save(folder, language=language, **files)
    return result
