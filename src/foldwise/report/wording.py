"""The held-out rows that the report draws on, and how it names them."""

from foldwise.metrics.scores import Score
from foldwise.notes import counted
from foldwise.workflow.findings import Findings, HeldOut


def shown_baseline(key: str, score: Score) -> float | None:
    """The baseline's R² misses 0 only by the luck of the split, so its last digits mean nothing."""
    return round(score.baseline, 2) if key == "r2" and score.baseline else score.baseline


def held_out(found: Findings) -> HeldOut | None:
    """The test rows' predictions, or else the folds'."""
    return found.test or (found.diagnostics.validation if found.diagnostics else None)


def held_out_count(found: Findings) -> int:
    if found.test is not None:
        return found.rows["test"]
    sizes = dict(zip(found.splits.parts[:-1], found.splits.rows, strict=False))
    return sum(sizes[part] for part in found.splits.validated)


def held_out_rows(found: Findings) -> str:
    return counted(held_out_count(found), "test row" if found.test else "validation row")
