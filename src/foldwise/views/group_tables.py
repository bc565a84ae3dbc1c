"""The tables of `score --by`, as cells and captions."""

from functools import partial

import polars as pl

from foldwise.formatting import between, number
from foldwise.messages import say, sentences
from foldwise.model.review.group_scores import FEWEST_ROWS, outcome_suffixes
from foldwise.model.schema import ModelData
from foldwise.views.review_tables import Table
from foldwise.views.target_words import TargetWords


def _name(group: str | None) -> str:
    return say("(missing)") if group is None else group


def _short(value: float | None, digits: int = 3) -> str:
    """Four sums in the billions would not fit a line if they were written out."""
    return f"{value:.{digits}g}" if value and abs(value) >= 1e9 else number(value, digits)


def observed_cells(model: ModelData, groups: pl.DataFrame) -> Table:
    by, target, suffixes = groups.columns[0], model.target, outcome_suffixes(model)
    is_several, rows = len(suffixes) > 1, []
    for line in groups.to_dicts():
        first = [_name(line[by]), f"{line['rows']:,}"]
        for suffix in suffixes:
            observed, lower, upper, predicted = (
                line[key + suffix]
                for key in ("observed", "observed_lower", "observed_upper", "predicted")
            )
            show = partial(_short, digits=2 if lower is None else 4)
            is_off = None not in (lower, upper, predicted) and not lower <= predicted <= upper
            cells = [show(observed), between(lower, upper, show), show(predicted), "*" * is_off]
            rows.append(first + [suffix[1:-1]] * is_several + cells)
            first = ["", ""]
    header = [by, say("rows"), *[say("class")] * is_several]
    header += [say("observed"), say("95% interval"), say("predicted"), ""]
    if target.quantile:
        meaning = say("The values are the shares of rows below their prediction.")
    elif is_several:
        meaning = say("The values are each class's share of the rows.")
    elif target.classes:
        meaning = say("The values are the shares of '{label}'.", label=target.modelled[1])
    elif model.exposure:
        meaning = say("The values are rates for a '{exposure}' of 1.", exposure=model.exposure)
    elif target.trials:
        meaning = say("The values are shares of '{trials}'.", trials=target.trials)
    else:
        meaning = say("The values are means of '{column}'.", column=target.column)
    marks = say(
        "* marks a prediction outside the interval, as up to 1 in 20 are by chance. A group worth "
        "under {fewest} rows gets no interval.",
        fewest=FEWEST_ROWS,
    )
    return header, rows, sentences(meaning, marks)


def group_score_cells(model: ModelData, groups: pl.DataFrame) -> Table:
    """The family's first score, and one that sets it in proportion."""
    by, names = groups.columns[0], TargetWords(model).scores
    keys = [key for key in names if key in groups.columns[1:] and key != "mae"][:2]
    header, rows = [by], [[_name(group)] for group in groups.to_series()]
    for key in keys:
        header += [names[key], say("95% interval")]
        scores = groups[[key, f"{key}_lower", f"{key}_upper"]].rows()
        for row, (value, lower, upper) in zip(rows, scores, strict=True):
            row += [_short(value, 2 if lower is None else 4), between(lower, upper, _short)]
    return header, rows, say("--json and --out give every score of each group.")
