"""Refusing two fits that did not hold out the same rows, with the same targets and weights."""

import math

from foldwise.errors import InputError
from foldwise.notes import counted
from foldwise.workflow.comparing.record import LossRecord
from foldwise.workflow.comparing.sums import PartSums

_ROUNDING = 1e-11
_SHARED_FOLDS = "add the parts in one fit's splits.csv to the table, and give both --fold-column"


def require_match(a: LossRecord, b: LossRecord) -> None:
    if not a.parts or not b.parts:
        raise InputError(
            f"The {'second' if a.parts else 'first'} fit has no folds and no test rows, so there "
            "is nothing to compare. Fit it again with some rows held out."
        )
    if _target(a) != _target(b):
        raise InputError(
            f"The fits predict different targets, {_target(a)} and {_target(b)}, so their losses "
            "cannot be compared. Fit both to one target; a formula may transform it."
        )
    if a.rows_read != b.rows_read:
        raise InputError(
            f"The fits read different tables, of {a.rows_read:,} and {b.rows_read:,} rows. "
            "Fit both to the same table."
        )
    if not _same_splits(a, b):
        raise InputError(
            f"The fits have different splits, so their rows cannot be paired. {_why_split(a, b)}"
        )
    pairs = [(part, b.parts[name]) for name, part in a.parts.items()]
    same_classes = a.classes == b.classes or not (a.classes and b.classes)
    if not same_classes or not all(_same_targets(*pair) for pair in pairs):
        raise InputError(
            f"The fits read different tables: '{a.target}' does not have the same values in the "
            "same rows. Fit both to the same table, in the same order."
        )
    are_counts = "counts" in a.columns
    if are_counts != ("counts" in b.columns) or not all(
        _same_weights(*pair, are_counts=are_counts) for pair in pairs
    ):
        raise InputError(
            "The fits weigh their rows differently, so their losses are different averages. "
            "Give both the same --weights or --counts, with the same values."
        )
    for role in ("group", "time"):
        if (role in a.columns) != (role in b.columns) or (
            a.columns.get(role) != b.columns.get(role)
            and any(one.bucket_hash != other.bucket_hash for one, other in pairs)
        ):
            raise InputError(
                "The fits disagree on which rows belong together, which decides the interval. "
                f"Give both the same --{role}."
            )


def _target(record: LossRecord) -> str:
    trials = record.columns.get("trials")
    return f"'{record.target}'" + (f" out of '{trials}'" if trials else "")


def _same_splits(a: LossRecord, b: LossRecord) -> bool:
    def key(record: LossRecord) -> list[tuple[object, ...]]:
        # Where each row is a fold, it does not matter how the folds are numbered.
        has_folds = record.validation is not None and record.validation.rows != record.folds
        return [
            (name, part.rows, part.row_hash, has_folds and name != "test" and part.fold_hash)
            for name, part in record.parts.items()
        ]

    return (a.folds, a.gaps) == (b.folds, b.gaps) and key(a) == key(b)


def _why_split(a: LossRecord, b: LossRecord) -> str:
    """The likeliest cause, and what to do."""
    if a.rows_used != b.rows_used:
        return (
            f"They use {a.rows_used:,} and {b.rows_used:,} rows: a formula or --missing drop "
            "leaves out other rows for other columns, as does a weight or an exposure of 0. Remove "
            "those rows from the table, or fill the gaps with --missing impute, and fit both again."
        )
    if a.seed != b.seed:
        return f"Their seeds are {a.seed} and {b.seed}. Give both the same --seed."
    for role, option in {"group": "--group", "time": "--time", "folds": "--fold-column"}.items():
        if a.columns.get(role) != b.columns.get(role):
            return f"Give both the same {option}."
    if a.gaps != b.gaps:
        return "Give both the same --gap, --folds and --test-size."
    if a.has_copies or b.has_copies:
        return (
            "Copies of rows are kept together, and which rows are copies depends on the features. "
            f"Remove the copies, or {_SHARED_FOLDS}."
        )
    if a.splitting != b.splitting:
        return f"Only one is a model of classes, which are dealt evenly. So {_SHARED_FOLDS}."
    sizes = [
        f"{counted(own.folds, 'fold')} and {counted(own.test.rows if own.test else 0, 'test row')}"
        for own in (a, b)
    ]
    if sizes[0] != sizes[1]:
        return (
            f"One has {sizes[0]}, the other {sizes[1]}. Give both the same --folds and --test-size."
        )
    return (
        "Fit both to the same table in the same order, with the same --positive and the same "
        f"options for the splits. Or {_SHARED_FOLDS}."
    )


def _same_targets(a: PartSums, b: PartSums) -> bool:
    return abs(a.target_check - b.target_check) <= _ROUNDING * a.target_size


def _same_weights(a: PartSums, b: PartSums, *, are_counts: bool) -> bool:
    """Counts must be equal, but weights only in proportion."""
    one, other = (
        own.weight_check / (1 if are_counts else sum(own.by_row.weight)) for own in (a, b)
    )
    return math.isclose(one, other, rel_tol=_ROUNDING)
