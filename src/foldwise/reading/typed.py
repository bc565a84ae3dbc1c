"""Giving pieces their types: survey each, merge, decide once, and convert on loading."""

from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import methodcaller
from typing import Any

import polars as pl

from foldwise.notes import Note
from foldwise.reading.cells.converting import Plan, convert, stored_kind
from foldwise.reading.cells.deciding import Decision, Dialect, lost_scale
from foldwise.reading.cells.survey import Survey, decimal_marks, survey_piece
from foldwise.reading.options import ReadOptions
from foldwise.reading.storage.pieces import Piece, frame_of
from foldwise.reading.storage.store import Block
from foldwise.reading.table import Kind, Mapper, Notation


@dataclass(frozen=True)
class Remembered:
    """What a model knows of its training table. It settles what a new table leaves ambiguous."""

    levels: Mapping[str, Collection[str]] = field(default_factory=dict)  # is NA one of them?
    notations: Mapping[str, Notation] = field(default_factory=dict)


@dataclass(frozen=True)
class TypedPartition:
    piece: Piece
    # The columns that still have to be converted.
    plans: Mapping[str, Plan]

    @property
    def start(self) -> int:
        return self.piece.start

    @property
    def rows(self) -> int:
        return self.piece.rows

    @property
    def blocks(self) -> Sequence[Block]:
        return self.piece.blocks

    def load(self, columns: Sequence[str]) -> pl.DataFrame:
        stored = self.piece.read(columns)
        if not self.plans:
            return stored
        typed = [convert(cells, self.plans[cells.name], self.locate) for cells in stored]
        return frame_of(typed, self.rows)

    def locate(self, row: int) -> str:
        return self.piece.locate(row)


def plan_columns(
    pieces: Sequence[Piece],
    schema: Mapping[str, pl.DataType],
    wanted: Mapping[str, Kind | None],
    options: ReadOptions,
    mapper: Mapper,
    dialect: Dialect,
    remembered: Remembered,
) -> tuple[dict[str, Plan], list[Note]]:
    stored = {name: stored_kind(name, schema[name]) for name in wanted}
    surveys = {
        name: Survey()
        for name, kind in wanted.items()
        if schema[name] == pl.String or (stored[name] == "label" and kind in ("number", "date"))
    }
    if surveys:
        for found in mapper(partial(survey_piece, columns=list(surveys), na=options.na), pieces):
            for name, survey in found.items():
                surveys[name].merge(survey)
    marks = dialect.decimal_marks.union(*map(decimal_marks, surveys.values()))
    dialect = replace(dialect, decimal_marks=marks)

    def locate(row: int) -> str:
        piece = pieces[bisect_right(pieces, row, key=lambda piece: piece.start) - 1]
        [place] = mapper(methodcaller("locate", row - piece.start), [piece])
        return str(place)

    plans, notes = {}, []
    for name, kind in wanted.items():
        levels, trained = remembered.levels.get(name), remembered.notations.get(name)
        if name in surveys:
            decision = Decision(
                name, surveys[name], dialect, options, locate, kind, levels, trained
            )
            plans[name] = decision.plan()
            notes += decision.notes
        else:
            mark: Any = options.decimal or dialect.decimal
            notation = Notation(mark)
            plans[name] = Plan(kind or stored[name], options.na, notation=notation)
            notes += lost_scale(name, trained)
    return plans, notes
