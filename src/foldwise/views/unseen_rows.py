"""The rows that a model is judged on: the test rows, or else the folds' validation rows."""

from foldwise.notes import counted
from foldwise.workflow.findings import Findings, HeldOut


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
