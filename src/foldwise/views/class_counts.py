"""What a classifier's decisions catch and miss on held-out rows, in counts."""

from dataclasses import dataclass

import numpy as np

from foldwise.formatting import percent
from foldwise.model.schema import Target
from foldwise.notes import counted
from foldwise.views.unseen_rows import held_out
from foldwise.workflow.findings import Findings, HeldOut

_RARE = 0.4  # of an even share: under 20% of the rows with two classes, and 13% with three


@dataclass(frozen=True)
class Catch:
    """One class against the rest. Counts are rounded, as weights and repeats give fractions."""

    label: str
    is_rare: bool
    found: int
    missed: int
    false_alarms: int
    others: int  # the rows of any other class

    @property
    def rows(self) -> int:
        return self.found + self.missed


def catch_of(found: Findings) -> Catch | None:
    """For the rarest class if it is rare or one of several; else for the positive class."""
    held, target = held_out(found), found.model.target
    if held is None or not target.classes:
        return None
    sizes = sum(part.confusion.sum(axis=1) for part in (found.validation, found.test) if part)
    label, counts = int(np.argmin(sizes)), held.confusion
    is_rare = bool(np.min(sizes) < _RARE * np.mean(sizes))
    if not is_rare and target.positive is not None:
        label = 1
    right, actual, said, rows = (
        round(float(cells.sum()))
        for cells in (counts[label, label], counts[label], counts[:, label], counts)
    )
    return Catch(
        target.modelled[label], is_rare, right, actual - right, said - right, rows - actual
    )


def shares_found(target: Target, held: HeldOut) -> dict[str, float]:
    """The recall of each class that the rows hold."""
    counts = zip(
        target.modelled, held.confusion.diagonal(), held.confusion.sum(axis=1), strict=True
    )
    return {label: float(right / rows) for label, right, rows in counts if rows}


def describe_threshold(target: Target, label: str) -> str:
    """When the model says this class."""
    if target.positive is None:
        return "choosing the most likely class"
    if label != target.positive:
        return f"saying '{label}' above a chance of {percent(1 - target.threshold)}"
    return f"saying '{target.positive}' from a chance of {percent(target.threshold)}"


def describe_catch(found: Findings) -> str:
    """Nothing without classes or held-out rows."""
    if (catch := catch_of(found)) is None:
        return ""
    target, label = found.model.target, f"'{catch.label}'"
    if not catch.rows:
        return f"None of these rows is {label}, so they cannot show whether it finds any."
    how = describe_threshold(target, catch.label)
    return (
        f"{how[0].upper()}{how[1:]}, it finds {catch.found:,} of the {counted(catch.rows, 'row')} "
        f"where '{target.column}' is {label} and misses {catch.missed:,}. It wrongly says {label} "
        f"for {catch.false_alarms:,} of the other {catch.others:,}."
        + " These counts are weighted." * ("weights" in found.options)
        + " The counts average the repeats." * (not found.test and found.splits.repeats > 1)
    )
