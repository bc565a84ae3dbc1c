"""The screen of `foldwise fit`: what was read, the four steps, the scores and the coefficients."""

from collections.abc import Iterator

from rich.console import Group, RenderableType

from foldwise.notes import counted
from foldwise.terminal.model_screen import model_grids, notes_grid
from foldwise.terminal.output import grid, paragraph, text
from foldwise.views.captions import describe_baseline
from foldwise.views.class_counts import describe_catch
from foldwise.views.score_lines import score_lines
from foldwise.views.step_summaries import compare_shapes, step_summaries
from foldwise.views.target_words import TargetWords
from foldwise.views.unseen_rows import held_out, missing_intervals, score_tables, steadier_score
from foldwise.workflow.findings import Findings, Role

_MOST_COEFFICIENTS, _MOST_NAMES = 36, 10
_UNUSED = ("left out", "constant", "identifier")  # these roles are listed last


def fit_screen(found: Findings) -> RenderableType:
    data, rows, solver = found.data, found.rows, found.solver
    where = "" if data.place == "in memory" else f", {data.place}"
    return Group(
        text(TargetWords(found.model).title, "bold"),
        paragraph(
            f"Read {data.name} ({data.description}{where}): "
            f"{counted(rows['read'], 'row')}, {rows['used']:,} used."
        ),
        grid(_roles(data.roles)),
        text("\nThe four steps", "bold"),
        grid([s.name.brief, s.action.brief, s.loss.brief] for s in step_summaries(found)),
        *map(paragraph, filter(None, [compare_shapes(found).brief, found.verdict.message])),
        paragraph(f"Solved by {solver.method}, optimal to {solver.violation:.0e}.", "dim"),
        *_scores(found),
        *model_grids(found.model, _MOST_COEFFICIENTS),
        *notes_grid(found.notes),
    )


def _roles(roles: tuple[Role, ...]) -> Iterator[list[str]]:
    by_role: dict[str, list[str]] = {"target": []}
    for role in roles:
        levels = f" ({role.levels:,} levels)" if role.levels else ""
        by_role.setdefault(role.role, []).append(role.column + levels)
    for name, columns in sorted(by_role.items(), key=lambda entry: entry[0] in _UNUSED):
        more = f" and {len(columns) - _MOST_NAMES:,} more" * (len(columns) > _MOST_NAMES)
        yield [name, ", ".join(columns[:_MOST_NAMES]) + more]


def _scores(found: Findings) -> Iterator[RenderableType]:
    model, held, target = found.model, held_out(found), found.model.target
    if target.transform:
        yield paragraph(f"The steps' losses are on the scale of {target.name}.")
    if held is None:
        return
    title = "Validation scores. Each fold was predicted by a model that had not seen it."
    if found.test:
        title = "Test scores. They belong to step 2's model; the saved one has seen the test rows."
    yield text(f"\n{title}", "bold")
    for scale, scores, beside in score_tables(found):
        header = [scale, "score", "95% interval", "baseline"] + ["validation"] * bool(beside)
        yield grid(score_lines(model, scores, beside, brief=True), header, numeric=True)
    remarks = (
        describe_baseline(model),
        describe_catch(found),
        missing_intervals(found),
        steadier_score(found),
    )
    yield paragraph(" ".join(filter(None, remarks)), "dim")
