"""`foldwise fit`"""

import inspect
import os
import re
import sys
from pathlib import Path
from typing import Any

from foldwise.arguments import flag
from foldwise.cli import common
from foldwise.declaration import OPTIONS
from foldwise.errors import ConvergenceError, InputError
from foldwise.messages import say


@common.summary(
    say("Cross-validate, retrain, score once on the test rows, and retrain on every row.")
)
@common.takes_options
def fit(data: common.Data, as_json: common.AsJson = False, **options: Any) -> None:
    """
    ```
    foldwise fit houses.csv --target price
    foldwise fit loans.xlsx --target late --l1-ratio 1 --group customer
    foldwise fit policies.csv --target claims --task poisson --exposure years
    foldwise fit adverts.csv --target clicks --trials views
    foldwise fit houses.csv --formula "log(price) ~ area * type + ns(age, 3)"
    ```
    """
    for name, text in options.items():
        if text is not None and inspect.isfunction(parse := OPTIONS[name].kind.parse):
            try:
                options[name] = parse(text)
            except ValueError:
                message = say(
                    "{option} cannot be '{text}'. See foldwise fit --help.",
                    option=flag(name),
                    text=text,
                )
                raise InputError(message) from None
    n_jobs, out = options["n_jobs"], options.pop("out")
    if n_jobs is not None and n_jobs > 0:  # Polars sizes its own pool when it is imported
        os.environ.setdefault("POLARS_MAX_THREADS", str(n_jobs))

    from foldwise import api
    from foldwise.terminal.progress import progress_bar

    try:
        with progress_bar() as progress:
            result = api.fit(data, **options, out=out or _default_folder, progress=progress)
    except ConvergenceError as error:
        if error.history is not None:
            _show_descent(error, as_json=as_json)
        raise
    folder = out or _default_folder(result.data.name)
    if as_json:
        common.print_json(result.to_dict())
        return

    from foldwise.terminal.fit_screen import fit_screen
    from foldwise.terminal.output import show

    show(fit_screen(result))
    files = ["model.json"] + ["report.html"] * (not options["no_report"])
    files += ["held_out.csv"] * bool(options["held_out"]) + ["losses.json"]
    print()
    common.tell(
        say("Wrote {files} and splits.csv in {folder}", files=", ".join(files), folder=folder)
    )


def _show_descent(error: ConvergenceError, *, as_json: bool) -> None:
    from foldwise.terminal.descent_screen import descent_screen
    from foldwise.terminal.output import as_text, show

    screen = descent_screen(error)
    if as_json:  # a program is reading standard output
        print(as_text(screen), file=sys.stderr)
    else:
        show(screen)


def _default_folder(data_name: str) -> Path:
    stem = re.sub(r"[/\\].*|(\.\w+)?(\.gz)?$", "", data_name, count=1)
    return Path(f"{stem}.foldwise")
