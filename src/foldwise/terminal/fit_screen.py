"""The screen of `foldwise fit`: what was read, the four steps, the scores and the coefficients."""

from collections.abc import Iterator

from rich.console import Group, RenderableType

from foldwise.messages import joined, say, say_counted
from foldwise.terminal.model_screen import model_grids, notes_grid
from foldwise.terminal.output import grid, heading, paragraph, text
from foldwise.views.captions import describe_baseline, role_name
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
    return Group(
        text(TargetWords(found.model).title, "bold"),
        paragraph(
            say_counted(
                "Read {name} ({source}): {count:,.0f} row, {used:,} used.",
                "Read {name} ({source}): {count:,.0f} rows, {used:,} used.",
                rows["read"],
                name=data.name,
                source=data.source,
                used=rows["used"],
            )
        ),
        grid(_roles(data.roles)),
        heading(say("The four steps")),
        grid([s.name.brief, s.action.brief, s.loss.brief] for s in step_summaries(found)),
        *map(paragraph, filter(None, [compare_shapes(found).brief, found.verdict.message])),
        paragraph(
            say(
                "Solved by {method}, optimal to {violation:.0e}.",
                method=solver.method,
                violation=solver.violation,
            ),
            "dim",
        ),
        *_scores(found),
        *model_grids(found.model, _MOST_COEFFICIENTS, found.sample),
        *notes_grid(found.notes),
    )


def _roles(roles: tuple[Role, ...]) -> Iterator[list[str]]:
    by_role: dict[str, list[str]] = {"target": []}
    for role in roles:
        name = (
            say("{column} ({levels:,} levels)", column=role.column, levels=role.levels)
            if role.levels
            else role.column
        )
        by_role.setdefault(role.role, []).append(name)
    for name, columns in sorted(by_role.items(), key=lambda entry: entry[0] in _UNUSED):
        names, more = joined(columns[:_MOST_NAMES], ", "), len(columns) - _MOST_NAMES
        yield [
            role_name(name),
            say("{names} and {more:,} more", names=names, more=more) if more > 0 else names,
        ]


def _scores(found: Findings) -> Iterator[RenderableType]:
    model, held, target = found.model, held_out(found), found.model.target
    if target.transform:
        yield paragraph(say("The steps' losses are on the scale of {name}.", name=target.name))
    if held is None:
        return
    title = say("Validation scores. Each fold was predicted by a model that had not seen it.")
    if found.test:
        title = say(
            "Test scores. They belong to step 2's model; the saved one has seen the test rows."
        )
    yield heading(title)
    for scale, scores, beside in score_tables(found):
        header = [
            scale,
            say("score"),
            say("95% interval"),
            say("baseline"),
            *([say("validation")] if beside else []),
        ]
        yield grid(score_lines(model, scores, beside, brief=True), header, numeric=True)
    remarks = (
        describe_baseline(model),
        describe_catch(found),
        missing_intervals(found),
        steadier_score(found),
    )
    yield paragraph(joined(remarks), "dim")
