"""The splits of a table that holds copies of rows, and the note that says what was done."""

import functools
from dataclasses import replace

import numpy as np
import polars as pl

from foldwise.columns.outcome import Outcome
from foldwise.columns.profile import Profile
from foldwise.messages import say, sentences
from foldwise.notes import Note
from foldwise.numerics.arrays import Array
from foldwise.splits.dealing import Groups, Splitter
from foldwise.splits.links import Links
from foldwise.splits.plan import Plan, Request, find_groups, make_plan

_TOGETHER = say("Copies stay on one side of every split, and count once in intervals and errors.")
_FEW = say("Copies stay on one side of every split. They are too few to matter to standard errors.")
_IF_CLUSTERED = say(
    "Copies stay on one side of every split. In standard errors they count once only if they are "
    "in the same cluster."
)
_REMEDY = say("If they are a mistake, remove them: they still weigh on the coefficients.")


def plan_around_copies(links: Links, outcome: Outcome, profile: Profile, request: Request) -> Plan:
    """Groups that share a row are joined. Splits by time or by a column stand as they are."""
    copies, selection = links.copies, links.selection
    groups = find_groups(selection, profile, links.table.level_rules)
    done = (_IF_CLUSTERED if selection.cluster else _TOGETHER) if copies.sway_errors else _FEW
    merged = groups and _joined(groups, links)
    if groups is not None and merged is None and selection.time is not None:
        done = say(
            "They link most groups of '{column}', so intervals may be too narrow.",
            column=groups.column,
        )
    elif groups is not None and merged is None:
        done = say(
            "They link most groups of '{column}' to each other, so they cannot be kept "
            "together, and the scores are too good.",
            column=groups.column,
        )
    elif groups is not None and merged is not None and merged.count < groups.count:
        fewer = say(
            "That joins the {before:,} groups of '{column}' into {after:,}.",
            before=groups.count,
            column=groups.column,
            after=merged.count,
        )
        done = sentences(done, fewer)
    plan = make_plan(selection, outcome, profile, request, merged or groups, copies)
    if (column := selection.fold or selection.time) is not None:
        parts, count = plan.part_of_cell, len(set(plan.parts))
        if plan.gap is not None:  # the rows before the test rows are on neither side
            parts = np.where(np.array(plan.parts) == "gap", -1, parts)
        units = functools.partial(_parts_of_rows, plan.splitter(0), parts)
        if links.components(units, count).max() + 1 < count:
            done = say(
                "The splits by '{column}' stand, and put copies on both sides, so the scores "
                "are too good.",
                column=column,
            )
        if plan.clusters is None:
            plan = replace(plan, clusters=copies)
    if all(stratum.is_exact for stratum in copies.strata):
        found = say(
            "{count:,} of the {rows:,} rows repeat another in the target and every feature, far "
            "more than chance explains.",
            count=(profile.used - copies.count),
            rows=profile.used,
        )
    else:
        found = say(
            "About {share:.0%} of the {rows:,} rows repeat another in the target and every "
            "feature, far more than chance explains.",
            share=copies.share,
            rows=profile.used,
        )
    return replace(plan, notes=(Note("duplicates", sentences(found, done, _REMEDY)), *plan.notes))


def _parts_of_rows(splitter: Splitter, part_of_cell: Array, frame: pl.DataFrame) -> Array:
    return np.asarray(part_of_cell[splitter.cells(frame, np.zeros(0), 0)])


def _joined(groups: Groups, links: Links) -> Groups | None:
    """None if that would leave too little to split."""
    component = links.components(groups.positions, groups.count)
    sizes = np.bincount(component)
    return None if sizes.max() > max(1, groups.count / 2) else replace(groups, joined=component)
