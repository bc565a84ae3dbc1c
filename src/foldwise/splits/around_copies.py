"""The splits of a table that holds copies of rows, and the note that says what was done."""

import functools
from dataclasses import replace

import numpy as np
import polars as pl

from foldwise.columns.outcome import Outcome
from foldwise.columns.profile import Profile
from foldwise.notes import Note
from foldwise.numerics.arrays import Array
from foldwise.splits.dealing import Groups, Splitter
from foldwise.splits.links import Links
from foldwise.splits.plan import Plan, Request, find_groups, make_plan

_TOGETHER = "Copies stay on one side of every split, and count once in intervals and errors."
_FEW = "Copies stay on one side of every split. They are too few to matter to standard errors."
_REMEDY = "If they are a mistake, remove them: they still weigh on the coefficients."


def plan_around_copies(links: Links, outcome: Outcome, profile: Profile, request: Request) -> Plan:
    """Groups that share a row are joined. Splits by time or by a column stand as they are."""
    copies, selection = links.copies, links.selection
    groups = find_groups(selection, profile, links.table.level_rules)
    done = _TOGETHER if copies.sway_errors else _FEW
    joined = groups and _joined(groups, links)
    if groups is not None and joined is None and selection.time is not None:
        done = f"They link most groups of '{groups.column}', so intervals may be too narrow."
    elif groups is not None and joined is None:
        done = (
            f"They link most groups of '{groups.column}' to each other, so they cannot be kept "
            "together, and the scores are too good."
        )
    elif groups is not None and joined is not None and joined.count < groups.count:
        done += (
            f" That joins the {groups.count:,} groups of '{groups.column}' into {joined.count:,}."
        )
    plan = make_plan(selection, outcome, profile, request, joined or groups, copies)
    if (column := selection.fold or selection.time) is not None:
        parts, count = plan.part_of_cell, len(set(plan.parts))
        if plan.gap is not None:  # the rows before the test rows are on neither side
            parts = np.where(np.array(plan.parts) == "gap", -1, parts)
        units = functools.partial(_parts_of_rows, plan.splitter(0), parts)
        if links.components(units, count).max() + 1 < count:
            done = (
                f"The splits by '{column}' stand, and put copies on both sides, so the scores are "
                "too good."
            )
        if plan.clusters is None:
            plan = replace(plan, clusters=copies)
    is_exact = all(stratum.is_exact for stratum in copies.strata)
    amount = f"{profile.used - copies.count:,}" if is_exact else f"About {copies.share:.0%}"
    message = (
        f"{amount} of the {profile.used:,} rows repeat another in the target and every feature, "
        f"far more than chance explains. {done} {_REMEDY}"
    )
    return replace(plan, notes=(Note("duplicates", message), *plan.notes))


def _parts_of_rows(splitter: Splitter, part_of_cell: Array, frame: pl.DataFrame) -> Array:
    return np.asarray(part_of_cell[splitter.cells(frame, np.zeros(0), 0)])


def _joined(groups: Groups, links: Links) -> Groups | None:
    """None if that would leave too little to split."""
    component = links.components(groups.positions, groups.count)
    sizes = np.bincount(component)
    return None if sizes.max() > max(1, groups.count / 2) else replace(groups, joined=component)
