"""What a classifier's decisions catch and miss on held-out rows, in counts."""

from dataclasses import dataclass

import numpy as np

from foldwise.formatting import percent
from foldwise.messages import row_count, say, sentences
from foldwise.model.schema import Target
from foldwise.numerics.arrays import Array
from foldwise.views.unseen_rows import held_out
from foldwise.workflow.findings import Findings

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


def catch_of(found: Findings, confusion: Array | None = None) -> Catch | None:
    """For the rarest class if it is rare or one of several; else for the positive class."""
    held, target = held_out(found), found.model.target
    if held is None or not target.classes:
        return None
    sizes = sum(part.confusion.sum(axis=1) for part in (found.validation, found.test) if part)
    label, counts = int(np.argmin(sizes)), held.confusion if confusion is None else confusion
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


def describe_threshold(target: Target, label: str) -> str:
    """When the model says this class."""
    if label != target.positive:
        return say(
            "saying '{label}' above a chance of {share}",
            label=label,
            share=percent(1 - target.threshold),
        )
    return say(
        "saying '{positive}' from a chance of {share}",
        positive=target.positive,
        share=percent(target.threshold),
    )


def describe_catch(found: Findings) -> str:
    """Nothing without classes or held-out rows."""
    if (catch := catch_of(found)) is None:
        return ""
    target, label = found.model.target, catch.label
    if not catch.rows:
        return say(
            "None of these rows is '{label}', so they cannot show whether it finds any.",
            label=label,
        )
    rows = row_count(catch.rows)
    if target.positive is None:
        finds = say(
            "Choosing the most likely class, it finds {found:,} of the {rows} where '{column}' is "
            "'{label}' and misses {missed:,}.",
            found=catch.found,
            rows=rows,
            column=target.column,
            label=label,
            missed=catch.missed,
        )
    elif label == target.positive:
        finds = say(
            "Saying '{label}' from a chance of {share}, it finds {found:,} of the {rows} where "
            "'{column}' is '{label}' and misses {missed:,}.",
            label=label,
            share=percent(target.threshold),
            found=catch.found,
            rows=rows,
            column=target.column,
            missed=catch.missed,
        )
    else:
        finds = say(
            "Saying '{label}' above a chance of {share}, it finds {found:,} of the {rows} where "
            "'{column}' is '{label}' and misses {missed:,}.",
            label=label,
            share=percent(1 - target.threshold),
            found=catch.found,
            rows=rows,
            column=target.column,
            missed=catch.missed,
        )
    return sentences(
        finds,
        say(
            "It wrongly says '{label}' for {false_alarms:,} of the other {others:,}.",
            label=label,
            false_alarms=catch.false_alarms,
            others=catch.others,
        ),
        say("These counts are weighted.") if "weights" in found.options else "",
        say("The counts average the repeats.")
        if not found.test and found.splits.repeats > 1
        else "",
    )
