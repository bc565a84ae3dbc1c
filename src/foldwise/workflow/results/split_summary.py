"""How the rows were split, and what a user must know of a gap or of groups that time splits."""

import functools

import numpy as np
import polars as pl

from foldwise.engine.rows.from_table import Assignment
from foldwise.messages import say, say_counted, sentences
from foldwise.notes import Note, series
from foldwise.reading.table import Partition
from foldwise.splits.dealing import Groups
from foldwise.splits.plan import Plan
from foldwise.workflow.findings import Splits
from foldwise.workflow.row_sets import RowSets


def summarise_splits(row_sets: RowSets, repeats: int) -> Splits:
    """By part: the cells that a gap cuts a period into are joined again."""
    plan, rows, cells = row_sets.plan, row_sets.cell_rows, row_sets.cells()
    parts, gaps = tuple(dict.fromkeys(plan.parts)), {}
    if len(parts) < len(plan.parts):
        lookup = np.r_[plan.part_of_cell, -1]  # a row that is not used stays at -1
        cells = [lookup.astype(piece.dtype)[piece] for piece in cells]
    if plan.gap is not None:
        gaps = {plan.parts[c]: int(rows[reach:c].sum()) for c, reach in plan.reach.items()}
    return Splits(
        plan.kind,
        parts,
        tuple(np.bincount(plan.part_of_cell, rows).astype(int).tolist()),
        tuple(plan.parts[cell] for cell in row_sets.validated),
        repeats,
        cells,
        plan.by_leverage,
        gaps,
        grouped=isinstance(plan.clusters, Groups),
    )


def time_notes(row_sets: RowSets, splits: Splits) -> list[Note]:
    plan, notes = row_sets.plan, []
    if plan.kind != "time" or not (row_sets.has_test or splits.validated):
        return []
    if isinstance(plan.clusters, Groups):
        notes.append(_panel_note(row_sets, plan.clusters))
    if plan.gap is not None:
        places = []
        if folds := [splits.gaps[part] for part in splits.validated]:
            fewest, most = min(folds), max(folds)
            places.append(
                say("{fewest:,} to {most:,} rows before each fold", fewest=fewest, most=most)
                if fewest < most
                else say_counted(
                    "{count:,.0f} row before each fold", "{count:,.0f} rows before each fold", most
                )
            )
        if row_sets.has_test:
            places.append(
                say_counted(
                    "{count:,.0f} row before the test rows",
                    "{count:,.0f} rows before the test rows",
                    splits.gaps["test"],
                )
            )
        message = say(
            "The gap of {span} in '{column}' keeps {rows} out of training. The saved model learns "
            "from every row.",
            span=plan.gap.span,
            column=plan.gap.column,
            rows=series(places),
        )
        notes.append(Note("gap", message, (plan.gap.column,)))
    return notes


def _panel_note(row_sets: RowSets, groups: Groups) -> Note:
    """Counts the test rows, or else the folds' rows, whose group their model was trained on."""
    prepared, plan = row_sets.prepared, row_sets.plan
    assignment = Assignment(prepared.selection, prepared.outcome, plan.splitter(0))
    count = functools.partial(_rows_by_group_and_cell, assignment, groups)
    counts = functools.reduce(
        lambda total, more: pl.concat([total, more]).group_by("group", "cell").sum(),
        row_sets.place.map(count, [part for part in prepared.table.partitions if part.rows]),
    )
    held = [len(plan.parts) - 1] if row_sets.has_test else row_sets.validated
    seen, rows = np.sum([_seen_rows(counts, plan, cell) for cell in held], axis=0)
    name = groups.column
    total = (
        say_counted("{count:,.0f} test row", "{count:,.0f} test rows", rows)
        if row_sets.has_test
        else say_counted("{count:,.0f} validation row", "{count:,.0f} validation rows", rows)
    )
    message = say(
        "Time decides the splits, and {seen:,} of the {rows} have a '{name}' that was seen in "
        "training. Score intervals are clustered by '{name}'.",
        seen=seen,
        rows=total,
        name=name,
    )
    if seen and not prepared.uses_group:
        message = sentences(
            message,
            say(
                "The model does not use '{name}': for an effect of each, name it as a feature.",
                name=name,
            ),
        )
    if seen:
        message = sentences(
            message, say("To score only on a new '{name}', leave out --time.", name=name)
        )
    return Note("panel", message, (name,))


def _rows_by_group_and_cell(
    assignment: Assignment, groups: Groups, part: Partition
) -> pl.DataFrame:
    frame = part.load(assignment.selection.columns)
    cells = assignment.assign(frame, part)[2].astype(np.int16)
    placed = pl.DataFrame({"group": groups.rule.keys(frame[groups.column]), "cell": cells})
    return placed.filter(cells >= 0).group_by("group", "cell").agg(rows=pl.len().cast(pl.Int64))


def _seen_rows(counts: pl.DataFrame, plan: Plan, cell: int) -> tuple[int, int]:
    """Of the part that begins at `cell`: its rows of groups seen in training, and all its rows."""
    is_seen = pl.col("cell").min().over("group") < plan.reach[cell]
    is_held = pl.col("cell").is_in(np.flatnonzero(plan.fold(cell)[1]).tolist())
    held = counts.with_columns(is_seen=is_seen).filter(is_held)
    return int(held.filter("is_seen")["rows"].sum()), int(held["rows"].sum())
