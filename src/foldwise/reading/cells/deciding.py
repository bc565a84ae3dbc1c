"""From the census of a whole column of text to the one way in which it is read."""

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

from foldwise.arguments import DATE_ORDERS
from foldwise.errors import InputError
from foldwise.messages import Message, say, sentences
from foldwise.notes import Note, listed, series
from foldwise.reading.cells.census import MOST_EXAMPLES, CellCount, Census
from foldwise.reading.cells.converting import Conversion, unreadable
from foldwise.reading.cells.vocabulary import (
    CLOCK_TIME,
    MISSING_LABELS,
    POINT_CURRENCIES,
    SCALES,
    measure_of,
)
from foldwise.reading.read_options import ReadOptions
from foldwise.reading.table import Kind, Locate, Notation

# Measurements hardly ever give so many different numbers that all look like 2020.03.
_FEWEST_MONTHS = 3


@dataclass(frozen=True)
class NumberHints:
    """What the rest of a file says about its numbers."""

    separator: str | None = None
    decimal_marks: frozenset[str] = frozenset()

    @property
    def decimal(self) -> Any:
        """The mark, if the file's columns show one and agree on it."""
        return min(self.decimal_marks) if len(self.decimal_marks) == 1 else None


@dataclass
class Decision:
    """Settles one column's kind, decimal mark, unit and date order, or says why it cannot."""

    column: str
    census: Census
    hints: NumberHints
    options: ReadOptions
    locate: Locate
    forced: Kind | None = None
    levels: Collection[str] | None = None
    trained: Notation | None = None  # how a model's training table wrote this column
    notes: list[Note] = field(default_factory=list)

    def conversion(self) -> Conversion:
        kind = self.forced or self._kind()
        if kind == "number":
            self._refuse_strays(kind)
            if flagged := self.census["flagged"]:
                self._note(
                    "unit",
                    say(
                        "Column '{column}' has {cell}, read as a number without its flag.",
                        column=self.column,
                        cell=self._cite(flagged),
                    ),
                )
            unit, decimal = self._unit(), self._decimal()
            notation = Notation(decimal or self.hints.decimal, unit=unit)
            return Conversion(kind, self.options.na, decimal=decimal or ".", notation=notation)
        if kind == "date":
            self._refuse_strays(kind)
            orders = self._date_orders()
            if late := self.census[f"late {orders[0]}"]:
                self._note(
                    "century",
                    say(
                        "Column '{column}' has {cell}, read as a date in 2040 to 2068. If it is a "
                        "century earlier, as a date of birth would be, write the years with four "
                        "digits.",
                        column=self.column,
                        cell=self._cite(late),
                    ),
                )
            notation = Notation(
                date_order=None if orders[1:] else orders[0], offsets=self.census.offsets
            )
            return Conversion(kind, self.options.na, date_order=orders[0], notation=notation)
        if kind == "boolean":
            return Conversion(kind, self.options.na)
        comma = "," in (self.options.decimal, self.hints.decimal)
        missing = (*self._missing_labels(), *self.options.na)
        tidy, notation = not self.census["untidy"], Notation(offsets=self.census.offsets)
        return Conversion(kind, missing, "," if comma else ".", tidy=tidy, notation=notation)

    def _kind(self) -> Kind:
        census = self.census
        present, numbers, words = census["present"], census["number"], census["not_number"]
        if not present:
            return "number"
        if census["boolean"].count == present.count:
            return "boolean"
        if census["zero_led"] and not (census["point_only"] or census["comma_only"]):
            self._note(
                "codes",
                say(
                    "Column '{column}' holds codes like '{code}', read as labels.",
                    column=self.column,
                    code=census["zero_led"].first[0],
                ),
            )
            return "label"
        is_dated = census["date"].count > numbers.count or self._holds_months()
        if is_dated and _prevails(census["date"], census["not_date"]):
            return "date"
        is_whole = not (census["point_only"] or census["comma_only"])
        if census["ratio"].count * 20 > numbers.count > 0 and census[f"unit {CLOCK_TIME}"]:
            return "label"  # 1:20 beside 1:80
        if is_whole and census["flagged"].count == numbers.count:
            return "label"  # 1 b beside 2 c
        if _prevails(numbers, words):
            return "number"
        if numbers.count >= 0.1 * present.count:
            self._note(
                "mixed",
                say(
                    "Column '{column}' mixes numbers like '{number}' with text like '{text}', and "
                    "is read as labels. If the text means missing, name it with --na.",
                    column=self.column,
                    number=numbers.first[0],
                    text=words.first[0],
                ),
            )
        return "label"

    def _holds_months(self) -> bool:
        """Whether every number is a year and a month, as 2020.03 is."""
        census = self.census
        months, short = census["dotted_month"], census["short_month"]
        if months.count + short.count < census["number"].count:
            return False
        if short and len(census["late_month"].examples) > 1:
            raise self._error(
                say(
                    "Column '{column}' has {cell} and {other}, which look like months. As "
                    "numbers, January and October are both .1. Write them as 2020-01.",
                    column=self.column,
                    cell=self._cite(short),
                    other=self._cite(census["late_month"]),
                )
            )
        others = [month for month in months.examples if not month.endswith((".1", ".10"))]
        if short or not others or len(months.examples) < _FEWEST_MONTHS:
            return False
        self._note(
            "notation",
            say(
                "Column '{column}' is read as months: '{example}' is a year and its month.",
                column=self.column,
                example=others[0],
            ),
        )
        return True

    def _refuse_strays(self, kind: Kind) -> None:
        if strays := self.census[f"not_{kind}"]:
            value, row = strays.first
            raise self._error(unreadable(self.column, value, self.locate(row), kind, strays.count))

    def _unit(self) -> str | None:
        units = self.census.units
        if not units:
            self.notes += lost_scale(self.column, self.trained) if self.census["number"] else []
            return None
        unit, census = next(iter(units)), self.census
        # A scale is applied to each cell, so 3억 can stand beside 5,000만원 and 900원.
        clashes = [units[other] for other in units if measure_of(other) != measure_of(unit)]
        is_scaled = unit == CLOCK_TIME or units.keys() & SCALES
        clashes += [census["no_unit"]] if is_scaled else []
        clashes += [census["flagged"]] if census["no_unit"] else []  # 5 d beside 3 h
        if clash := next(filter(None, clashes), None):
            raise self._error(
                say(
                    "Column '{column}' has {cell} but {other}. Write them in one unit.",
                    column=self.column,
                    cell=self._cite(units[unit]),
                    other=self._cite(clash),
                )
            )
        if census["seconds"] and census["over_a_day"]:
            raise self._error(
                say(
                    "Column '{column}' has {cell} and {other}, which may be hours or minutes. "
                    "Write every time with hours, minutes and seconds.",
                    column=self.column,
                    cell=self._cite(census["seconds"]),
                    other=self._cite(census["over_a_day"]),
                )
            )
        unit = next((own for own in units if own in SCALES), unit)
        if self.trained is None:
            self._note("unit", self._reading(unit))
        elif self.trained.unit is None:
            advice = say("In training it had no unit: check that they agree.")
            self._note("notation", sentences(self._reading(unit), advice))
        elif measure_of(unit) != measure_of(self.trained.unit):
            raise self._error(
                say(
                    "Column '{column}' has {cell}, but the model was trained on '{unit}'. Convert "
                    "the column to {unit}.",
                    column=self.column,
                    cell=self._cite(units[unit]),
                    unit=self.trained.unit,
                )
            )
        return unit

    def _reading(self, unit: str) -> Message:
        column = self.column
        if unit == CLOCK_TIME:
            return say(
                "Column '{column}' holds times, which are read as days: 12:00 is 0.5.",
                column=column,
            )
        if self.census.units.keys() - {unit} or (measure_of(unit) != unit and SCALES[unit] == 4):
            return say(
                "Column '{column}' is read as numbers of '{unit}', with each cell's scale applied.",
                column=column,
                unit=measure_of(unit),
            )
        if unit in SCALES:
            return say(
                "Column '{column}' is read as numbers without their '{unit}', times {scale:,.10g}.",
                column=column,
                unit=unit,
                scale=10.0 ** SCALES[unit],
            )
        return say(
            "Column '{column}' is read as numbers without their '{unit}'.", column=column, unit=unit
        )

    def _decimal(self) -> Any:
        """None if no cell has a mark, so that either will do."""
        point, comma, either = (self.census[s] for s in ["point_only", "comma_only", "either_mark"])
        if self.options.decimal:
            if against := comma if self.options.decimal == "." else point:
                raise self._error(
                    say(
                        "Column '{column}' has {cell}, which does not fit --decimal '{mark}'. "
                        "Correct the cell or the option.",
                        column=self.column,
                        cell=self._cite(against),
                        mark=self.options.decimal,
                    )
                )
            return self.options.decimal
        if point and comma:
            raise self._error(
                say(
                    "Column '{column}' has {cell} but {other}. Write them with one decimal mark.",
                    column=self.column,
                    cell=self._cite(point),
                    other=self._cite(comma),
                )
            )
        if comma or point or not either:
            return "," if comma else "." if point else None
        example = either.first[0]
        if self.census.units.keys() & set(POINT_CURRENCIES) and "," in example:
            return "."
        if self.hints.decimal:
            return self.hints.decimal
        if self.trained and self.trained.decimal:
            if self.trained.decimal == ",":
                self._note(
                    "notation",
                    say(
                        "Column '{column}' has '{example}', read with the decimal comma of "
                        "training.",
                        column=self.column,
                        example=example,
                    ),
                )
            return self.trained.decimal
        if self.hints.separator in (None, ","):
            return "."
        if self.hints.separator != ";" and "," not in example and not self.hints.decimal_marks:
            self._note(
                "decimal",
                say(
                    "Column '{column}' has numbers like '{example}', read as decimals. If the "
                    "point groups thousands, pass --decimal ','.",
                    column=self.column,
                    example=example,
                ),
            )
            return "."
        raise InputError.saying(
            "Column '{column}' has {cell}, whose mark could set off decimals or thousands. "
            "Name the decimal mark with --decimal '.' or --decimal ','.",
            column=self.column,
            cell=self._cite(either),
        )

    def _date_orders(self) -> list[Any]:
        """The orders that fit. All of them give the same dates."""
        against = {order: self.census[f"not {order}"] for order in DATE_ORDERS}
        if order := self.options.date_order:
            if against[order]:
                raise self._error(
                    say(
                        "Column '{column}' has {cell}, which does not fit --date-order {order}. "
                        "Correct the cell or the option.",
                        column=self.column,
                        cell=self._cite(against[order]),
                        order=order,
                    )
                )
            return [order]
        possible = [order for order in DATE_ORDERS if not against[order]]
        if not possible:
            best = min(DATE_ORDERS, key=lambda order: against[order].count)
            raise self._error(
                say(
                    "Column '{column}' has {cell}, which is not in the {order} order of its other "
                    "dates. Write them in one order.",
                    column=self.column,
                    cell=self._cite(against[best]),
                    order=best,
                )
            )
        if self.trained and self.trained.date_order in possible:
            return [self.trained.date_order]
        for one, other in combinations(possible, 2):
            if differing := self.census[f"{one} {other}"]:
                choices = series([f"--date-order {order}" for order in possible], "or")
                raise self._error(
                    say(
                        "Column '{column}' has {cell}, and none of its dates tells the day from "
                        "the month or year. Pass {choices}.",
                        column=self.column,
                        cell=self._cite(differing),
                        choices=choices,
                    )
                )
        return possible

    def _missing_labels(self) -> list[str]:
        census = self.census
        if self.levels is not None:
            real = set(self.levels)
        else:
            real = {"NA"} if 2 * census["region"].count > census["present"].count else set()
            real |= {"-"} if census["plus"] else set()
        missing = MISSING_LABELS - real
        if seen := [word for word in census["spelled_missing"].examples if word in missing]:
            self._note(
                "missing_text",
                say(
                    "Column '{column}' has {words}, read as missing.",
                    column=self.column,
                    words=listed(seen),
                ),
            )
        return sorted(missing)

    def _cite(self, cells: CellCount) -> Message:
        value, row = cells.first
        return say("'{value}' at {place}", value=value, place=self.locate(row))

    def _error(self, finding: Message) -> InputError:
        way_out = say("To read the column as labels, name it in --categorical.")
        return InputError(finding if self.forced else sentences(finding, way_out))

    def _note(self, code: str, finding: Message) -> None:
        self.notes.append(Note(code, finding, (self.column,)))


def lost_scale(column: str, trained: Notation | None) -> list[Note]:
    """For bare numbers: a 7 where training had 7% may mean 0.07 or 7."""
    if trained is None or trained.unit not in SCALES:
        return []
    message = say(
        "Column '{column}' had '{unit}' in training and has none now. Its numbers are taken "
        "as they are, so 7{unit} must be written {scale:.10g}. If they are not, put the "
        "'{unit}' back.",
        column=column,
        unit=trained.unit,
        scale=7 * 10.0 ** SCALES[trained.unit],
    )
    return [Note("notation", message, (column,))]


def _prevails(values: CellCount, others: CellCount) -> bool:
    """Whether a column is one of `values` with stray `others`, rather than one of labels."""
    if len(others.examples) >= MOST_EXAMPLES:
        return values.count >= 9 * others.count
    many_values_few_words = len(values.examples) >= 10 and len(others.examples) <= 3
    return values.count >= others.count or many_values_few_words
