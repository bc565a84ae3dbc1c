"""Refusing two fits that did not hold out the same rows, with the same targets and weights."""

import math

from foldwise.errors import InputError
from foldwise.messages import say, say_counted, sentences
from foldwise.workflow.comparing.record import LossRecord
from foldwise.workflow.comparing.sums import PartSums

_ROUNDING = 1e-11


def require_match(a: LossRecord, b: LossRecord) -> None:
    if not a.parts or not b.parts:
        fault = say("The first fit has no folds and no test rows, so there is nothing to compare.")
        if a.parts:
            fault = say(
                "The second fit has no folds and no test rows, so there is nothing to compare."
            )
        raise InputError(sentences(fault, say("Fit it again with some rows held out.")))
    if _target(a) != _target(b):
        raise InputError.saying(
            "The fits predict different targets, {a} and {b}, so their losses cannot be "
            "compared. Fit both to one target; a formula may transform it.",
            a=_target(a),
            b=_target(b),
        )
    if a.rows_read != b.rows_read:
        raise InputError.saying(
            "The fits read different tables, of {rows_read:,} and {other_rows_read:,} rows. "
            "Fit both to the same table.",
            rows_read=a.rows_read,
            other_rows_read=b.rows_read,
        )
    if not _same_splits(a, b):
        raise InputError(
            sentences(
                say("The fits have different splits, so their rows cannot be paired."),
                _why_split(a, b),
            )
        )
    pairs = [(part, b.parts[name]) for name, part in a.parts.items()]
    same_classes = a.classes == b.classes or not (a.classes and b.classes)
    if not same_classes or not all(_same_targets(*pair) for pair in pairs):
        raise InputError.saying(
            "The fits read different tables: '{target}' does not have the same values in the "
            "same rows. Fit both to the same table, in the same order.",
            target=a.target,
        )
    are_counts = "counts" in a.columns
    if are_counts != ("counts" in b.columns) or not all(
        _same_weights(*pair, are_counts=are_counts) for pair in pairs
    ):
        raise InputError.saying(
            "The fits weigh their rows differently, so their losses are different averages. "
            "Give both the same --weights or --counts, with the same values."
        )
    for role in ("group", "time"):
        if (role in a.columns) != (role in b.columns) or (
            a.columns.get(role) != b.columns.get(role)
            and any(one.bucket_hash != other.bucket_hash for one, other in pairs)
        ):
            raise InputError.saying(
                "The fits disagree on which rows belong together, which decides the interval. "
                "Give both the same --{role}.",
                role=role,
            )


def _target(record: LossRecord) -> str:
    trials = record.columns.get("trials")
    return (
        say("'{target}' out of '{trials}'", target=record.target, trials=trials)
        if trials
        else f"'{record.target}'"
    )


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
        return say(
            "They use {rows_used:,} and {other_rows_used:,} rows: a formula or --missing drop "
            "leaves out other rows for other columns, as does a weight or an exposure of 0. Remove "
            "those rows from the table, or fill the gaps with --missing impute, and fit both "
            "again.",
            rows_used=a.rows_used,
            other_rows_used=b.rows_used,
        )
    if a.seed != b.seed:
        return say(
            "Their seeds are {seed} and {other_seed}. Give both the same --seed.",
            seed=a.seed,
            other_seed=b.seed,
        )
    for role, option in {"group": "--group", "time": "--time", "folds": "--fold-column"}.items():
        if a.columns.get(role) != b.columns.get(role):
            return say("Give both the same {option}.", option=option)
    if a.gaps != b.gaps:
        return say("Give both the same --gap, --folds and --test-size.")
    if a.has_copies or b.has_copies:
        return say(
            "Copies of rows are kept together, and which rows are copies depends on the features. "
            "Remove the copies, or add the parts in one fit's splits.csv to the table, and give "
            "both --fold-column."
        )
    if a.splitting != b.splitting:
        return say(
            "Only one is a model of classes, which are dealt evenly. So add the parts in one fit's "
            "splits.csv to the table, and give both --fold-column."
        )
    sizes = [(own.folds, own.test.rows if own.test else 0) for own in (a, b)]
    if sizes[0] != sizes[1]:
        one, other = (
            say(
                "{folds} and {test_rows}",
                folds=say_counted("{count:,.0f} fold", "{count:,.0f} folds", folds),
                test_rows=say_counted("{count:,.0f} test row", "{count:,.0f} test rows", rows),
            )
            for folds, rows in sizes
        )
        return say(
            "One has {one}, the other {other}. Give both the same --folds and --test-size.",
            one=one,
            other=other,
        )
    return say(
        "Fit both to the same table in the same order, with the same --positive and the same "
        "options for the splits. Or add the parts in one fit's splits.csv to the table, and give "
        "both --fold-column."
    )


def _same_targets(a: PartSums, b: PartSums) -> bool:
    return abs(a.target_check - b.target_check) <= _ROUNDING * a.target_size


def _same_weights(a: PartSums, b: PartSums, *, are_counts: bool) -> bool:
    """Counts must be equal, but weights only in proportion."""
    one, other = (
        own.weight_check / (1 if are_counts else sum(own.by_row.weight)) for own in (a, b)
    )
    return math.isclose(one, other, rel_tol=_ROUNDING)
