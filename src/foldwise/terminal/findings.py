"""The four steps, on one screen."""

from collections.abc import Iterator

from rich.console import Group, RenderableType

from foldwise.formatting import number
from foldwise.model.phrases import describe_candidate, shown_loss, title
from foldwise.notes import counted
from foldwise.terminal.models import (
    coefficients_section,
    notes_section,
    scores_table,
)
from foldwise.terminal.output import grid, paragraph, text
from foldwise.workflow.findings import Findings, Role

_MOST_COEFFICIENTS, _MOST_NAMES = 36, 10
_SPLITS = {"group": " by group", "time": " forward in time", "column": " from the fold column"}


def findings_screen(found: Findings) -> RenderableType:
    data, rows, solver = found.data, found.rows, found.solver
    where = "" if data.place == "in memory" else f", {data.place}"
    return Group(
        text(title(found.model), "bold"),
        paragraph(
            f"Read {data.name} ({data.description}{where}): "
            f"{counted(rows['read'], 'row')}, {rows['used']:,} used."
        ),
        grid(_roles(data.roles)),
        text("\nThe four steps", "bold"),
        grid(_steps(found)),
        paragraph(found.verdict.message),
        paragraph(f"Solved by {solver.method}, optimal to {solver.violation:.0e}.", "dim"),
        *_test_scores(found),
        *coefficients_section(found.model, _MOST_COEFFICIENTS),
        *notes_section(found.notes),
    )


def _roles(roles: tuple[Role, ...]) -> Iterator[list[str]]:
    by_role: dict[str, list[str]] = {"target": []}
    for role in roles:
        levels = f" ({role.levels:,} levels)" if role.levels else ""
        by_role.setdefault(role.role, []).append(role.column + levels)
    for name, columns in by_role.items():
        more = f" and {len(columns) - _MOST_NAMES:,} more" * (len(columns) > _MOST_NAMES)
        yield [name, ", ".join(columns[:_MOST_NAMES]) + more]


def _steps(found: Findings) -> Iterator[list[str]]:
    rows, splits, target = found.rows, found.splits, found.model.target

    def shown(value: float | None) -> str:
        return number(None if value is None else float(shown_loss(target, value)))

    def loss(value: float | None, baseline: float | None = None) -> str:
        beside = "" if baseline is None else f", baseline {shown(baseline)}"
        return f"{'log loss' if target.classes else 'RMSE'} {shown(value)}{beside}"

    if found.cv:
        repeats = f" × {splits.repeats}" * (splits.repeats > 1)
        what = f"{counted(len(found.cv), 'candidate')}, {len(splits.validated):,} folds{repeats}"
        yield [
            "1. Cross-validate",
            what + _SPLITS.get(splits.kind, ""),
            loss(found.cv_loss, found.cv_baseline),
        ]
    else:
        yield ["1. Cross-validate", "skipped", ""]
    chosen = describe_candidate(found.chosen)
    yield ["2. Retrain", f"{rows['train']:,} rows, {chosen}", loss(found.training_loss)]
    if found.test is None:
        yield ["3. Test", "skipped", ""]
    else:
        score = found.test.scores["loss"]
        yield [
            "3. Test",
            f"step 2's model on {rows['test']:,} unseen rows",
            loss(score.value, score.baseline),
        ]
    yield ["4. Retrain", f"all {rows['used']:,} rows: the saved model", loss(found.final_loss)]


def _test_scores(found: Findings) -> Iterator[RenderableType]:
    model, test, target = found.model, found.test, found.model.target
    if target.transform:
        yield paragraph(f"These losses are on the scale of {target.name}.")
    if test is None:
        return
    yield text(
        "\nTest scores. They belong to step 2's model; the saved one has seen the test rows.",
        "bold",
    )
    yield scores_table(model, test.scores, target.name if target.transform else "")
    if test.original_scores:
        yield scores_table(model, test.original_scores, target.column)
    baseline = "the training rows' class shares" if target.classes else "the training mean"
    remark = f"The baseline always predicts {baseline}."
    if target.positive is not None:
        (right_no, false_yes), (false_no, right_yes) = (map(number, row) for row in test.confusion)
        remark += (
            f" At a threshold of {target.threshold:.3g}: {right_yes} true and {false_yes} false "
            f"'{target.positive}', {right_no} true and {false_no} false '{target.modelled[0]}'."
        )
    yield paragraph(remark, "dim")
