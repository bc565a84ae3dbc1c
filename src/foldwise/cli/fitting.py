"""`foldwise fit`"""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from foldwise.cli import common
from foldwise.cli.common import option
from foldwise.errors import InputError
from foldwise.formatting import printable

COLUMNS, MODEL, STEPS, STATISTICS, SOLVER = "Columns", "Model", "Validation", "Statistics", "Solver"
RESOURCES, OUTPUT = "Resources", "Output"
Text = str | None


@common.reads_a_table
def fit(
    data: common.Data,
    target: Annotated[Text, option(COLUMNS, "The column to predict.", "COLUMN")] = None,
    formula: Annotated[
        Text, option(COLUMNS, "In place of --target and --features.", "FORMULA")
    ] = None,
    features: Annotated[
        Text, option(COLUMNS, "Columns to use; all others by default.", "A,B")
    ] = None,
    drop: Annotated[Text, option(COLUMNS, "Columns to leave out.", "A,B")] = None,
    categorical: Annotated[Text, option(COLUMNS, "Treat these numbers as labels.", "A,B")] = None,
    weights: Annotated[Text, option(COLUMNS, "How many times each row counts.", "COLUMN")] = None,
    missing: Annotated[
        Text, option(COLUMNS, "impute (the default), or drop those rows.", "HOW")
    ] = None,
    task: Annotated[
        Text, option(MODEL, "linear, or logistic (for text or two values).", "TASK")
    ] = None,
    positive: Annotated[
        Text, option(MODEL, "The class modelled as 1; the last by default.", "LABEL")
    ] = None,
    alpha: Annotated[Text, option(MODEL, "Penalties to try; a path by default.", "0,0.1")] = None,
    l1_ratio: Annotated[
        Text, option(MODEL, "0 is ridge (the default), 1 is lasso.", "0,0.5,1")
    ] = None,
    degree: Annotated[Text, option(MODEL, "Polynomial degrees to try.", "1,2,3")] = None,
    no_intercept: Annotated[
        bool, option(MODEL, "Fit through the origin.", None, "--no-intercept")
    ] = False,
    unpenalised: Annotated[Text, option(MODEL, "Columns exempt from the penalty.", "A,B")] = None,
    penalty_factors: Annotated[
        Text, option(MODEL, "Multiply a column's penalty.", "A=2,B=0.5")
    ] = None,
    folds: Annotated[Text, option(STEPS, "5 by default; 0 skips; loo leaves one out.", "K")] = None,
    repeats: Annotated[int | None, option(STEPS, "Deal the folds this many times.", "N")] = None,
    test_size: Annotated[
        float | None, option(STEPS, "0.2 by default; 0 skips the test.", "SHARE")
    ] = None,
    select: Annotated[
        Text, option(STEPS, "best (the default), or 1se for a simpler model.", "RULE")
    ] = None,
    fold_column: Annotated[
        Text, option(STEPS, "Each row's fold, or the word test.", "COLUMN")
    ] = None,
    group: Annotated[
        Text, option(STEPS, "Keep each group on one side of every split.", "COLUMN")
    ] = None,
    time: Annotated[Text, option(STEPS, "Validate only on later rows.", "COLUMN")] = None,
    seed: Annotated[int | None, option(STEPS, "For the splits; 0 by default.", "N")] = None,
    se: Annotated[
        Text, option(STATISTICS, "Standard errors: classical, hc3 or cluster.", "KIND")
    ] = None,
    firth: Annotated[
        bool, option(STATISTICS, "Firth's fit, for separated classes.", None, "--firth")
    ] = False,
    threshold: Annotated[
        Text, option(STATISTICS, "0.5 by default; cv chooses it in the folds.", "P")
    ] = None,
    solver: Annotated[Text, option(SOLVER, "auto (exact or Newton), gd or sgd.", "NAME")] = None,
    learning_rate: Annotated[
        float | None, option(SOLVER, "A fixed step for gd or sgd.", "R")
    ] = None,
    max_iter: Annotated[int | None, option(SOLVER, "The most iterations, or epochs.", "N")] = None,
    start: Annotated[
        Text, option(SOLVER, "Starting values for gd or sgd.", "Intercept=0,x=1")
    ] = None,
    n_jobs: Annotated[
        int | None, option(RESOURCES, "The most threads; every CPU by default.", "N")
    ] = None,
    scheduler: Annotated[Text, option(RESOURCES, "Run on this Dask cluster.", "ADDRESS")] = None,
    out: Annotated[
        Path | None, option(OUTPUT, "The folder to write; NAME.foldwise by default.", "DIR")
    ] = None,
    no_report: Annotated[bool, option(OUTPUT, "Skip report.html.", None, "--no-report")] = False,
    as_json: common.AsJson = False,
    **reading: Any,
) -> None:
    """Cross-validate, retrain, score once on the test rows, and retrain on every row.

    ```
    foldwise fit houses.csv --target price
    foldwise fit loans.xlsx --target late --l1-ratio 1 --group customer
    foldwise fit houses.csv --formula "log(price) ~ area * type + ns(age, 3)"
    ```
    """
    given = {name: value for name, value in locals().items() if value is not None}
    for name, parse in _PARSERS.items():
        if name in given:
            try:
                given[name] = parse(given[name])
            except ValueError:
                flag = name.replace("_", "-")
                raise InputError(
                    f"--{flag} cannot be '{given[name]}'. See foldwise fit --help."
                ) from None
    for name in ("as_json", "out", "reading"):
        given.pop(name, None)

    if n_jobs is not None and n_jobs > 0:  # Polars sizes its own pool when it is imported
        os.environ.setdefault("POLARS_MAX_THREADS", str(n_jobs))

    from foldwise import api
    from foldwise.terminal.progress import progress_bar

    with progress_bar() as progress:
        result = api.fit(**given, **reading, out=out or _default_folder, progress=progress)
    folder = out or _default_folder(result.data.name)
    if as_json:
        common.print_json(result.to_dict())
        return

    from foldwise.terminal.fit_screen import fit_screen
    from foldwise.terminal.output import show

    show(fit_screen(result))
    files = "model.json" if no_report else "model.json, report.html"
    print(f"\nWrote {files} and splits.csv in {printable(str(folder))}")


def _default_folder(data_name: str) -> Path:
    stem = re.sub(r"[/\\].*|(\.\w+)?(\.gz)?$", "", data_name, count=1)
    return Path(f"{stem}.foldwise")


def _pairs(text: str) -> dict[str, float]:
    pairs = re.findall(r"\s*(.+?)\s*=\s*([^,=]+)(?:,|$)", text)
    if not pairs or len(pairs) != text.count("="):
        raise ValueError(text)
    return {name: float(value) for name, value in pairs}


_PARSERS: dict[str, Callable[[str], Any]] = {
    "alpha": lambda text: [float(part) for part in text.split(",")],
    "l1_ratio": lambda text: [float(part) for part in text.split(",")],
    "degree": lambda text: [int(part) for part in text.split(",")],
    "folds": lambda text: text if text == "loo" else int(text),
    "threshold": lambda text: text if text == "cv" else float(text),
    "penalty_factors": _pairs,
    "start": _pairs,
}
