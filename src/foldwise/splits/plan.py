"""Choosing the splits: how many folds and test rows the table allows, and which rows they get."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import polars as pl

from foldwise.columns.copies import Copies
from foldwise.columns.outcome import Outcome
from foldwise.columns.profile import Profile
from foldwise.columns.selection import Selection
from foldwise.errors import InputError
from foldwise.limits import MAX_FOLDS
from foldwise.messages import Message, row_count, say, say_counted, sentences
from foldwise.notes import Note, listed
from foldwise.numerics.arrays import Array
from foldwise.reading.levels import LevelLookup, LevelRule
from foldwise.reading.names import label_key
from foldwise.splits.dealing import (
    ByColumn,
    ByCopies,
    ByGroup,
    ByRow,
    Clusters,
    Deal,
    Groups,
    Splitter,
)
from foldwise.splits.forward import Timeline
from foldwise.splits.gap import Gap

LEAVE_ONE_OUT = -1
DEFAULT_FOLDS, DEFAULT_TEST_SIZE = 5, 0.2
_FEWEST_FOR_TEST, _FEWEST_FOR_FOLDS = 20, 6
_Unit = Literal["row", "distinct", "group", "time"]  # what is dealt
_RARE_BELOW = 20
_LEVERAGE_CELLS = 10  # they stand as folds when leverages leave out the rows


@dataclass(frozen=True)
class Request:
    """None leaves the choice to the size of the table."""

    folds: int | None
    test_size: float | None
    seed: int
    has_leverages: bool = False  # whether single rows can be left out without a cell for each
    gap: Gap | None = None


@dataclass(frozen=True)
class Plan:
    """The training cells come first. The last cell holds the test rows, and may be empty."""

    parts: tuple[str, ...]  # the label of each cell; a gap cuts a part into several cells
    validated: tuple[int, ...]  # the first cell of each part that is held out in turn
    splitter: Callable[[int], Splitter]  # for each repeat
    kind: str
    clusters: Clusters | None = None
    notes: tuple[Note, ...] = ()
    by_leverage: bool = False  # each row of a validated cell is left out by itself
    # By time: for the first cell of each held-out part, how many of the earliest cells train.
    reach: Mapping[int, int] = field(default_factory=dict)
    gap: Gap | None = None

    @property
    def cluster_count(self) -> int:
        return self.clusters.count if self.clusters else 0

    @property
    def part_of_cell(self) -> Array:
        """Each cell's position among the different parts."""
        labels = np.array(self.parts)
        return np.cumsum(np.append(False, labels[1:] != labels[:-1]))

    @property
    def training(self) -> Array:
        """1 for each cell that step 2 trains on."""
        test = len(self.parts) - 1
        return (np.arange(len(self.parts)) < self.reach.get(test, test)) * 1.0

    def fold(self, cell: int) -> tuple[Array, Array]:
        """The cells that a fold trains on, and those that it holds out."""
        cells = np.arange(len(self.parts))
        if self.kind != "time":
            return self.training * (cells != cell), (cells == cell) * 1.0
        part = self.part_of_cell
        return self.training * (cells < self.reach[cell]), (part == part[cell]) * 1.0


def find_groups(
    selection: Selection, profile: Profile, level_rules: Mapping[str, LevelRule]
) -> Groups | None:
    if selection.group is None:
        return None
    keys = pl.concat(profile.groups)["group"].unique().sort()
    return Groups(selection.group, keys, level_rules[selection.group])


def make_plan(
    selection: Selection,
    outcome: Outcome,
    profile: Profile,
    request: Request,
    groups: Groups | None,
    copies: Copies | None = None,
) -> Plan:
    table = pl.concat(profile.groups).unique() if profile.groups else None
    if selection.fold is not None:
        plan = _from_column(selection.fold, profile, request, groups, table)
        return _noting_rarity(plan, outcome, profile)
    if selection.time is not None:
        timeline = Timeline(selection.time, np.concatenate(profile.times), request.gap)
        plan = _forward(timeline, request, groups, copies)
        return _noting_rarity(plan, outcome, profile)
    if table is not None and groups is not None:
        return _grouped(groups, table, outcome, request)
    if copies is not None:
        return _without_parting(copies, outcome, request)
    counts = outcome.class_rows(profile) if outcome.classes else profile.used_by_partition
    table_of_counts = np.array([np.atleast_1d(count) for count in counts.values()])
    before = dict(zip(counts, table_of_counts.cumsum(axis=0) - table_of_counts, strict=True))
    sizes = table_of_counts.sum(axis=0)
    by_leverage = request.folds == LEAVE_ONE_OUT and request.has_leverages
    if by_leverage:
        request = replace(request, folds=_LEVERAGE_CELLS)
    tested, folds, notes = _allowance(sizes, "row", outcome, request)

    def splitter(repeat: int) -> Splitter:
        return ByRow(Deal(sizes, tested, max(folds, 1), request.seed, repeat), before)

    kind = "stratified" if outcome.classes else "shuffled"
    return Plan(_parts(folds), tuple(range(folds)), splitter, kind, None, notes, by_leverage)


def _without_parting(copies: Copies, outcome: Outcome, request: Request) -> Plan:
    sizes = np.array([round(stratum.estimate) for stratum in copies.strata])
    tested, folds, notes = _allowance(sizes, "distinct", outcome, request)

    def splitter(repeat: int) -> Splitter:
        return ByCopies(Deal(sizes, tested, max(folds, 1), request.seed, repeat), copies)

    kind = "stratified" if outcome.classes else "shuffled"
    return Plan(_parts(folds), tuple(range(folds)), splitter, kind, copies, notes)


def _rare_class(outcome: Outcome, position: int, amount: str) -> Note:
    name, label = outcome.atom.column, outcome.modelled[position]
    message = say(
        "'{name}' is '{label}' in only {amount}. Its scores are too noisy to trust.",
        name=name,
        label=label,
        amount=amount,
    )
    return Note("rare_class", message, (name,))


def _noting_rarity(plan: Plan, outcome: Outcome, profile: Profile) -> Plan:
    """For splits that cannot be fitted around a rare class."""
    if not outcome.classes:
        return plan
    sizes = np.sum(list(outcome.class_rows(profile).values()), axis=0)
    if sizes.min() >= _RARE_BELOW:
        return plan
    note = _rare_class(outcome, int(sizes.argmin()), _amount(sizes.min(), "row"))
    return replace(plan, notes=(*plan.notes, note))


def _parts(folds: int) -> tuple[str, ...]:
    return (*([str(fold + 1) for fold in range(folds)] or ["train"]), "test")


def _amount(count: int, unit: _Unit) -> Message:
    match unit:
        case "row":
            return row_count(count)
        case "distinct":
            return say_counted("{count} different row", "{count:,} different rows", count)
        case "group":
            return say_counted("{count} group", "{count:,} groups", count)
        case "time":
            return say_counted("{count} different time", "{count:,} different times", count)


def _fewer_steps(amount: Message, folds: int, test_size: float, request: Request) -> list[Note]:
    lost_test = not test_size and request.test_size != 0
    has_fewer = request.folds != 0 and (not folds or folds < (request.folds or DEFAULT_FOLDS))
    if lost_test and has_fewer and folds:
        message = say(
            "With only {amount}, no test rows are set aside and cross-validation has {folds} "
            "folds.",
            amount=amount,
            folds=folds,
        )
    elif lost_test and has_fewer:
        message = say(
            "With only {amount}, no test rows are set aside and there is no cross-validation.",
            amount=amount,
        )
    elif lost_test:
        message = say("With only {amount}, no test rows are set aside.", amount=amount)
    elif has_fewer and folds:
        message = say_counted(
            "With only {amount}, cross-validation has {count} fold.",
            "With only {amount}, cross-validation has {count} folds.",
            folds,
            amount=amount,
        )
    elif has_fewer:
        message = say("With only {amount}, there is no cross-validation.", amount=amount)
    else:
        return []
    if not folds and not test_size:
        message = sentences(message, say("Nothing measures how well the model predicts."))
    return [Note("few_rows", message)]


def _affordable(units: int, unit: _Unit, request: Request) -> tuple[int, float]:
    """The folds and the share of test rows that so many units allow."""
    fewest_for_test = _FEWEST_FOR_TEST if unit != "group" else 5
    fewest_for_folds = _FEWEST_FOR_FOLDS if unit != "group" else 3
    test_size = request.test_size
    if test_size is None:
        test_size = DEFAULT_TEST_SIZE * (units >= fewest_for_test)
    left = units - max(round(units * test_size), test_size > 0)
    if test_size and left < 2:
        raise InputError.saying(
            "--test-size {share:g} leaves {amount} to train on. Lower it.",
            share=test_size,
            amount=_amount(left, unit),
        )
    if request.folds is None:
        return min(DEFAULT_FOLDS, left) * (left >= fewest_for_folds), test_size
    return left if request.folds == LEAVE_ONE_OUT else min(request.folds, left), test_size


def _allowance(
    sizes: Array, unit: _Unit, outcome: Outcome, request: Request
) -> tuple[Array, int, tuple[Note, ...]]:
    """The test units of each stratum and the number of folds, so that every fit has each class."""
    units = int(sizes.sum())
    folds, test_size = _affordable(units, unit, request)
    notes = _fewer_steps(_amount(units, unit), folds, test_size, request)
    tested = np.round(sizes * test_size).astype(int)
    if test_size:
        tested[sizes.argmax()] = max(1, tested[sizes.argmax()])
    tested = np.clip(tested, 0, np.maximum(sizes - 2, 0))
    left = int((sizes - tested).sum())
    folds = left if request.folds == LEAVE_ONE_OUT else min(folds, left)
    if outcome.classes:
        rarest = int(np.where(sizes > 0, sizes, units + 1).argmin())
        size, spare = int(sizes[rarest]), int((sizes - tested)[rarest])
        if request.folds != LEAVE_ONE_OUT or spare < 2:
            folds = min(folds, spare if spare > 1 else 0)
        if size < _RARE_BELOW and (unit != "group" or size < units):
            steps = say("{folds} folds", folds=folds) if folds else say("no cross-validation")
            amount = say(
                "{amount}, with {tested} in the test set and {steps}",
                amount=_amount(size, unit),
                tested=tested[rarest],
                steps=steps,
            )
            notes.append(_rare_class(outcome, rarest, amount))
    _check_folds(folds)
    return tested, folds, tuple(notes)


def _check_folds(folds: int) -> None:
    if folds > MAX_FOLDS:
        raise InputError.saying(
            "That makes {folds:,} folds, and the limit is {limit:,}. With this much data "
            "--folds 10 gives nearly the same scores.",
            folds=folds,
            limit=MAX_FOLDS,
        )


def _grouped(groups: Groups, table: pl.DataFrame, outcome: Outcome, request: Request) -> Plan:
    """Deal whole groups. A group's stratum is the rarest class that it holds."""
    if groups.count < 2:
        raise InputError.saying(
            "--group '{column}' has one value, so no group can be held out.", column=groups.column
        )
    strata = np.zeros(groups.count, int)
    if outcome.classes:
        group = groups.find(table["group"])
        label = outcome.encode(table["target"], str)
        for position in np.argsort(-np.bincount(label), kind="stable"):
            strata[group[label == position]] = position
        # A common class is in the rarer classes' groups too, so its own stratum may be tiny.
        sizes = np.bincount(strata, minlength=len(outcome.classes))
        crowded = (np.bincount(label) > sizes) & (sizes < DEFAULT_FOLDS)
        strata[crowded[strata]] = np.where(crowded, -1, sizes).argmax()
    sizes = np.bincount(strata, minlength=len(outcome.classes))
    tested, folds, notes = _allowance(sizes, "group", outcome, request)

    def splitter(repeat: int) -> Splitter:
        deal = Deal(sizes, tested, max(folds, 1), request.seed, repeat)
        cells = np.empty(len(strata), np.int16)
        for stratum, size in enumerate(sizes):
            cells[strata == stratum] = deal.cells(stratum, np.arange(size))
        return ByGroup(groups, cells)

    return Plan(_parts(folds), tuple(range(folds)), splitter, "group", groups, notes)


def _forward(
    timeline: Timeline, request: Request, groups: Groups | None, copies: Copies | None
) -> Plan:
    """Each fold validates on one period, and trains on earlier ones. Groups are only clusters."""
    if groups is not None and groups.count < 2:
        raise InputError.saying(
            "--group '{column}' has one value. Use --time without it.", column=groups.column
        )
    column, times, distinct = timeline.column, timeline.times, timeline.distinct
    folds, test_size = _affordable(len(times), "row", request)
    test_start = timeline.test_start(test_size)
    starts = timeline.fold_starts(folds, test_start)
    _check_folds(len(starts))
    few = _amount(len(distinct), "time" if len(distinct) < len(times) else "row")
    if request.gap:
        few = say("{amount} and a gap of {span}", amount=few, span=request.gap.span)
    notes = _fewer_steps(few, len(starts), test_size, request)
    stretches, tested = timeline.stretches(test_start, copies), int((distinct >= test_start).sum())
    if groups is None and stretches.by_row and tested < (times >= test_start).sum():
        message = say_counted(
            "The test rows cover only {count} value of '{column}', so their intervals treat rows "
            "as independent. They do not show how scores vary over time.",
            "The test rows cover only {count:,} values of '{column}', so their intervals treat "
            "rows as independent. They do not show how scores vary over time.",
            tested,
            column=column,
        )
        notes.append(Note("few_times", message, (column,)))
    schedule = timeline.schedule(starts, test_start)
    return Plan(
        schedule.parts,
        tuple(schedule.reach)[:-1],
        lambda _: schedule.cells,
        "time",
        groups or stretches,
        tuple(notes),
        reach=schedule.reach,
        gap=request.gap,
    )


def _from_column(
    column: str,
    profile: Profile,
    request: Request,
    groups: Groups | None,
    table: pl.DataFrame | None,
) -> Plan:
    found = profile.labels[column]
    _check_folds(found.spellings)
    levels = found.levels()[0]
    named = [level for level in levels if label_key(level) != "test"]
    folds = found.rule.in_order(pl.Series(named, dtype=pl.String))
    if not folds:
        raise InputError.saying(
            "--fold-column '{column}' marks every row as a test row.", column=column
        )
    if groups is not None and table is not None:
        placed = table.select("group", "fold").unique()["group"]
        if len(torn := placed.filter(placed.is_duplicated()).unique().sort()):
            raise InputError.saying(
                "--fold-column '{column}' puts rows of one '{group}' in different parts: "
                "{torn}. Give each group one part, or leave out one of the two options.",
                column=column,
                group=groups.column,
                torn=listed(torn),
            )
    test = 0 if request.test_size == 0 else len(folds)
    if not test and len(folds) < len(levels):
        raise InputError.saying(
            "--test-size 0 contradicts the test rows that '{column}' marks.", column=column
        )
    cells = np.array([folds.index(level) if level in folds else test for level in levels])
    validated = tuple(range(len(folds))) if len(folds) > 1 and request.folds != 0 else ()
    splitter = ByColumn(column, LevelLookup(levels), cells)
    return Plan((*folds, "test"), validated, lambda _: splitter, "column", groups)
