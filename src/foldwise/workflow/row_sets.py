"""The sets of training rows that the four steps use."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

import numpy as np

from foldwise.design.coverage import with_absent_pairings, with_limits
from foldwise.design.design import Design
from foldwise.engine.absorbing.left_out import NoRowsLeftError
from foldwise.engine.absorbing.within import Within
from foldwise.engine.memory import MemoryPlan, is_narrow
from foldwise.engine.places.rebuilt import Rebuilt
from foldwise.engine.places.source import Place, Source
from foldwise.engine.problem import Problem, takes_many_passes
from foldwise.engine.rows.from_table import Assignment, Encoder
from foldwise.engine.rows.knots import with_knots
from foldwise.engine.rows.vocabulary import with_vocabulary
from foldwise.engine.rows.wild_cells import find_wild_cells
from foldwise.engine.training_set import TrainingSet
from foldwise.errors import InputError
from foldwise.families import Family
from foldwise.messages import say
from foldwise.notes import Note, series
from foldwise.numerics.arrays import Array
from foldwise.options import Options
from foldwise.tuning.validation import Round
from foldwise.workflow.preparation import Prepared


@dataclass(frozen=True)
class RowSet:
    """Some rows to train on, in a design that learned nothing from the others."""

    design: Design
    problem: Problem
    train: TrainingSet


class RowSets:
    def __init__(self, prepared: Prepared, options: Options, place: Place) -> None:
        self.prepared, self.options, self.place = prepared, options, place
        self.plan = prepared.plan
        self.notes: list[Note] = []
        self._learns = prepared.design.learns
        self._first = self._assignment(0)
        self._family = prepared.outcome.family(intercept=prepared.design.layout.intercept)
        self._wild = find_wild_cells(
            prepared.design,
            prepared.table,
            place.map,
            self._first,
            self.plan.training,
            hold=bool(self.plan.validated) and not options.stated,
        )
        self.notes += self._wild.notes
        self._design = with_vocabulary(
            prepared.design, prepared.table, place.map, self._first, self.plan.training
        )
        [design] = self._designs(self._first, [self.plan.training])
        design, problem = self._open(design, self._first)
        self.cell_rows = problem.moments.rows.astype(int)
        self._shared = problem
        self.training = self._row_set(design, problem, self.plan.training)
        self._require_classes(self.plan.training, problem, say("the training rows"))

    def use(self, family: Family) -> None:
        """From now on. It differs from the first only in values that the moments do not hold."""
        if family != self._family:
            self._family, self._shared = family, self._shared.with_family(family)
            self.training = self._row_set(self.training.design, self._shared, self.plan.training)

    def step(self, name: str) -> None:
        self.place.progress.step(name, self.prepared.table.rows)

    @property
    def has_test(self) -> bool:
        return bool(self.cell_rows[-1])

    @cached_property
    def everything(self) -> RowSet:
        if not self.has_test:
            return self.training
        cells = np.ones(len(self.plan.parts))
        design, problem = self.training.design, self._shared
        if self._learns or self._wild.everything != self._wild.training:
            design, problem = self._open(self._designs(self._first, [cells])[0], self._first)
        return self._row_set(design, problem, cells)

    def _row_set(self, design: Design, problem: Problem, mix: Array) -> RowSet:
        problem = self._within(problem, mix)
        return RowSet(design, problem, problem.training_set(mix))

    def _within(self, problem: Problem, mix: Array) -> Problem:
        """The rows less any fixed effects, which each training set learns for itself."""
        if not (sizes := [len(label.levels) for label in self.prepared.design.absorbed]):
            return problem
        width = problem.layout.width
        purpose = say("Fixed effects of {count:,} columns", count=width)
        self.place.require(8 * sum(sizes) * width * 12, purpose)
        grouped, counted = self.prepared.selection.group is not None, bool(self.options.counts)
        return Within(problem, sizes, mix, grouped=grouped, counted=counted)

    @cached_property
    def validated(self) -> list[int]:
        """The cells that can be held out."""
        cells, problem = list(self.plan.validated), self.training.problem
        if self.plan.kind == "time":
            early = [cell for cell in cells if self._lacking(self.plan.fold(cell)[0], problem)]
            if self.prepared.design.fits_absorbed:
                early += takewhile(self._has_only_idle_levels, [c for c in cells if c not in early])
            if early:
                message = say(
                    "The earliest rows never vary, so {early} of the {folds} folds are only "
                    "trained on.",
                    early=len(early),
                    folds=len(cells),
                )
                if self.prepared.design.fits_absorbed:
                    message = say(
                        "The earliest rows never vary within a level, so {early} of the {folds} "
                        "folds are only trained on.",
                        early=len(early),
                        folds=len(cells),
                    )
                elif self.prepared.outcome.classes:
                    message = say(
                        "The earliest rows lack a class, so {early} of the {folds} folds are only "
                        "trained on.",
                        early=len(early),
                        folds=len(cells),
                    )
                self.notes.append(Note("rare_class", message, (self.prepared.outcome.atom.column,)))
            cells = [cell for cell in cells if cell not in early]
        return cells

    def _has_only_idle_levels(self, cell: int) -> bool:
        """In the first period, each firm has a single row."""
        try:
            self._within(self._shared, self.plan.fold(cell)[0])
        except NoRowsLeftError:
            return True
        return False

    def rounds(self, repeats: int | None = None) -> Iterator[Round]:
        """The folds, in groups that share one source of rows. `repeats` overrides the options'."""
        folds = [self.plan.fold(cell) for cell in self.validated]
        for repeat in range(self.options.repeats if repeats is None else repeats):
            groups: Sequence[list[int]] = [list(range(len(folds)))]
            if self._learns or self.prepared.design.absorbed:
                groups = [[position] for position in groups[0]]
            assignment = self._assignment(repeat) if repeat else self._first
            designs = self._designs(assignment, [mix for mix, _ in folds])
            problem = self._shared
            for group in groups:
                if self._learns or (repeat and group is groups[0]):
                    _, problem = self._open(designs[group[0]], assignment)
                for position in group:
                    fold = self.plan.parts[self.validated[position]]
                    where = say("the rows outside fold '{fold}'", fold=fold)
                    self._require_classes(folds[position][0], problem, where)
                mix, held = zip(*(folds[position] for position in group), strict=True)
                yield Round.of(self._within(problem, mix[0]), mix, np.array(held), repeat)
                if self._learns and isinstance(problem.source, Rebuilt):
                    # The report trains on the first fold again, and shapes on every fold.
                    has_shapes = (
                        self.options.most_shapes != "none" or self.prepared.design.states_additive
                    )
                    is_only_scored = repeat or (group[0] and not has_shapes)
                    is_one_cell = held[0].sum() == 1  # a gap can cut a period into several
                    cell = self.validated[group[0]] if is_only_scored and is_one_cell else None
                    design = designs[group[0]]
                    problem.source.release(Encoder(design, assignment, self.plan.clusters, cell))

    def cells(self) -> list[Array]:
        """For each partition, each row's cell. Only the target and splitting columns are read."""
        return list(self.place.map(self._first, self.prepared.table.partitions))

    def _assignment(self, repeat: int) -> Assignment:
        return Assignment(
            self.prepared.selection, self.prepared.outcome, self.plan.splitter(repeat)
        )

    def _designs(self, assignment: Assignment, mixes: Sequence[Array]) -> list[Design]:
        """One for each mix. Either all of the mixes have the test rows, or none has."""
        has_test = any(mix[-1] for mix in mixes)
        limits = self._wild.everything if has_test else self._wild.training
        design = with_limits(self._design, limits)
        if self._learns:
            return with_knots(design, self.prepared.table, self.place.map, assignment, mixes)
        return [design] * len(mixes)

    def _open(self, design: Design, assignment: Assignment) -> tuple[Design, Problem]:
        table, family = self.prepared.table, self._family
        encoder, layout = (
            Encoder(design, assignment, self.plan.clusters, ways=self.prepared.ways),
            design.layout,
        )
        parts = [part for part in table.partitions if part.rows]
        cells = len(self.plan.parts)
        many_passes = takes_many_passes(layout, family, cells, self.options.solver)
        if is_narrow(layout.width, cells):  # each cell's, a few times over, and each fold's
            purpose = say("Summaries of {count:,} terms", count=layout.width)
            self.place.require(8 * layout.width**2 * cells * 6, purpose)
        size = table.rows * (8 * layout.dense + 12 * len(layout.shared_runs) + 32)
        size += table.rows * (12 * len(design.groupings) + 4 * len(self.prepared.ways))
        # A word's rarity tells the share of the rows that have it.
        words = int(table.rows * sum(np.exp(1 - np.array(t.rarities)).sum() for t in design.texts))
        if words:  # each fit holds its rows' words, wherever the table lives
            self.place.require(words * 12 * 2 * (cells + 1), say("The words of the texts"))
        size += 12 * words
        source: Source | None = None
        if many_passes or not self._learns or not self.place.holds(size):
            source = self.place.source(encoder, parts, layout.width, size, many_passes=many_passes)
        if source is None or self._learns:  # every fit has its own blocks, too many to keep
            source = Rebuilt(self.place, encoder, parts, size, source)
        problem = Problem(source, layout, family, cells, MemoryPlan(self.place.spare()))
        return with_absent_pairings(
            design, lambda: problem.moments.of(np.ones(cells)).squares
        ), problem

    def _lacking(self, mix: Array, problem: Problem) -> list[str]:
        """The classes, or the sides of a count or a share, that these cells never have."""
        weights = mix @ problem.moments.targets[:, 0, problem.family.sides or slice(0)]
        sides = self.prepared.outcome.sides
        return [side for side, weight in zip(sides, weights, strict=False) if not weight]

    def _require_classes(self, mix: Array, problem: Problem, where: str) -> None:
        if lacking := self._lacking(mix, problem):
            column, values = self.prepared.outcome.atom.column, series(lacking, "or")
            if self.prepared.outcome.classes:
                raise InputError.saying(
                    "'{column}' is never {values} in {rows}, so that class cannot be learned. "
                    "Split the rows another way, or merge rare classes.",
                    column=column,
                    values=values,
                    rows=where,
                )
            raise InputError.saying(
                "'{column}' is never {values} in {rows}, so nothing can be learned from them. "
                "Add rows, or split them another way.",
                column=column,
                values=values,
                rows=where,
            )
