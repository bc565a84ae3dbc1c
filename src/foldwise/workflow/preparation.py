"""Everything that is decided before any fit: roles, the target, the design and the splits."""

import functools
import operator
from dataclasses import dataclass, replace

from foldwise.arguments import Span
from foldwise.columns.advice.dependence import Dependence
from foldwise.columns.advice.features import feature_notes
from foldwise.columns.advice.rows import require_rows, row_notes
from foldwise.columns.advice.skew import family_notes
from foldwise.columns.atoms import Formula
from foldwise.columns.copies import Copies, RowKeys, find_copies, may_have_copies
from foldwise.columns.derived.binding import bind
from foldwise.columns.derived.computing import Deriver, calendar_sources
from foldwise.columns.derived.expressions import Derivation
from foldwise.columns.numeric.sample import RowSample
from foldwise.columns.outcome import Outcome, describe_outcome
from foldwise.columns.profile import Profile, Profiler
from foldwise.columns.roles import useless_columns
from foldwise.columns.selection import Selection
from foldwise.columns.words import with_texts
from foldwise.declaration import ErrorKind
from foldwise.design.building import build_design
from foldwise.design.design import Design
from foldwise.engine.memory import NARROW, MemoryPlan
from foldwise.engine.places.source import Place
from foldwise.engine.rows.from_table import Assignment
from foldwise.engine.rows.ways import Way, find_ways
from foldwise.errors import InputError
from foldwise.inference.importance import UsedRows
from foldwise.messages import joined, say, sentences
from foldwise.notes import Note
from foldwise.options import Options
from foldwise.reading import RawTable
from foldwise.reading.table import Table
from foldwise.splits.around_copies import plan_around_copies
from foldwise.splits.gap import Gap
from foldwise.splits.links import Links
from foldwise.splits.plan import Plan, find_groups, make_plan
from foldwise.tuning.leave_one_out import suits_leverages
from foldwise.workflow.calendar import (
    calendar_parts,
    may_have_calendar,
    unfounded,
    with_parts,
    with_parts_unpaired,
)
from foldwise.workflow.findings import Role
from foldwise.workflow.fixed_effects import check_absorbing
from foldwise.workflow.holidays import Holidays, find_holidays
from foldwise.workflow.listed_roles import list_roles
from foldwise.workflow.named_columns import SearchColumns, resolve_columns
from foldwise.workflow.random_intercepts import check_random

_FEW = 50  # with no more clusters than this, the usual sandwich is too narrow


@dataclass(frozen=True)
class Prepared:
    table: Table
    selection: Selection
    outcome: Outcome
    design: Design
    plan: Plan
    roles: tuple[Role, ...]
    notes: tuple[Note, ...]
    errors: ErrorKind  # how standard errors are computed
    sample: RowSample  # some of the rows, test rows among them
    can_bend: bool  # whether some feature is a number with more than two values
    dependence: Dependence
    promised: dict[str, int]  # the directions, by the columns that the user named
    derived: tuple[Derivation, ...]  # the table's columns that the formula computes
    search_columns: SearchColumns
    holidays: tuple[Holidays, ...] = ()
    ways: tuple[Way, ...] = ()

    @property
    def uses_group(self) -> bool:
        """Whether each group has an effect of its own."""
        labels = (*self.design.labels, *self.design.groupings)
        return any(label.column == self.selection.group for label in labels)

    def used_rows(self) -> UsedRows:
        drawn = self.sample
        numbers = dict(zip(drawn.positions, drawn.numbers, strict=True))
        return UsedRows(drawn.others, self.selection.weigh(drawn.others, str), numbers)


def prepare(raw: RawTable, options: Options, place: Place) -> Prepared:
    if not raw.rows:
        raise InputError.saying("{name} is empty: it has no rows of data.", name=raw.name)
    columns = resolve_columns(options, raw.columns)
    formula, selection = columns.formula, columns.selection
    dated = may_have_calendar(columns, options)
    local = calendar_sources(formula.derived).union(formula.features if options.holidays else dated)
    table = raw.typed(columns.stored_kinds, place.map, local=local)
    parts = calendar_parts(dated, table, raw.columns)
    derived = (*bind(formula.derived, table, columns.kinds), *parts)
    formula, calendar = with_parts(formula, parts), {own.name for own in parts}
    table = _deriver(derived, formula, selection).extend(table)
    if selection.time is not None and table.kinds[selection.time] not in ("number", "date"):
        raise InputError.saying(
            "--time '{time}' holds labels. It needs dates or numbers.", time=selection.time
        )
    request = options.request
    if selection.time is not None and options.gap:
        span, has_dates = Span.read("gap", options.gap), table.kinds[selection.time] == "date"
        request = replace(request, gap=Gap.on(selection.time, span, has_dates=has_dates))
    _check_baselines(formula, table)
    profile = _profile(table, formula, selection, place)
    require_rows(profile, selection)

    if options.most_shapes != "none" and options.formula is None and not options.most_bands:
        formula = with_texts(formula, profile, columns.labels)
    dates = {name for name, kind in table.kinds.items() if kind == "date"}
    formula = _without(formula, unfounded(parts, profile, forecasts=selection.time is not None))
    useless = useless_columns(formula, profile, table.rows, columns.named | dates | calendar)
    formula = _without(formula, _named(useless))
    # Rows with no id are not one firm, so they share a fixed effect only if that is asked for.
    needed = [*formula.features] if options.drops_incomplete_rows else []
    needed += formula.groupings if options.missing != "impute" else ()
    if gaps := [name for name in needed if profile.missing[name] and name not in calendar]:
        selection = replace(selection, complete=(*selection.complete, *gaps))
        profile = _profile(table, formula, selection, place)
        require_rows(profile, selection)
        useless += useless_columns(formula, profile, table.rows, formula.features)
        formula = _without(formula, _named(useless))
    useless = [note for note in useless if calendar.isdisjoint(note.columns)]
    notes = [*table.notes, *row_notes(profile, table.rows, selection)]

    if selection.weights is not None:
        selection = replace(selection, mean_weight=profile.total_weight / profile.used)
    target = formula.target
    outcome, more = describe_outcome(
        target,
        table,
        profile,
        columns.task,
        options.positive,
        power=options.power,
        quantile=options.quantile,
        order=options.order or (),
        trials=selection.trials,
        as_label=target.column in columns.labels,
    )
    if columns.formula.terms and not formula.terms:
        reasons = joined(note.message for note in useless[:3])
        raise InputError(
            sentences(
                say("No column is left to predict '{column}' from.", column=target.column), reasons
            )
        )
    outcome = outcome.with_link(options.link)
    _check_task(options, outcome, selection)
    _check_link(outcome, formula, selection)

    def designed() -> Design:
        built = build_design(
            formula,
            table.kinds,
            profile,
            max(options.degrees),
            columns.penalty_factors,
            columns.directions,
        )
        is_joint = formula.absorbed and not outcome.family().is_quadratic
        return replace(built, fits_absorbed=True) if is_joint else built

    design = designed()
    if formula.absorbed:
        check_absorbing(formula, outcome, design, options)
    check_random(design, outcome, profile)
    _check_learned(design, outcome)
    # A calendar says nothing of the rows that its date does not.
    numbers = [own for own in design.numbers if own.column not in calendar]
    labels = [own for own in design.labels if own.column not in calendar]
    compared = [*(number.column for number in numbers), *selection.known]
    compared += [text.column for text in design.texts]
    keys = RowKeys.of(outcome, compared, [*labels, *design.groupings])
    copies = _copies(keys, selection, outcome, profile, table, place)
    if copies is None:
        groups = find_groups(selection, profile, table.level_rules)
        is_plain = outcome.family().is_quadratic and not design.absorbed
        has_leverages = is_plain and suits_leverages(
            design.layout, profile.used, options.l1_ratios, options.settings
        )
        request = replace(request, has_leverages=has_leverages)
        plan = make_plan(selection, outcome, profile, request, groups)
    else:
        links = Links(copies, selection, table, place.map, MemoryPlan(place.spare()).spare_bytes)
        plan = plan_around_copies(links, outcome, profile, request)
        selection = replace(selection, compared=tuple(copies.keys.lookups))
        profile = _sampled_once(profile, copies)
    notes += [*useless, *more, *plan.notes]
    is_plain_number = (
        columns.task is None and outcome.family().is_quadratic and not target.transforms
    )
    if is_plain_number and not design.absorbed:  # a panel's linear model is seldom an oversight
        drawn = profile.sample.matrix([target.column])[0]
        notes += family_notes(target.column, profile.numbers[target], drawn)
    notes += feature_notes(
        numbers,
        labels,
        profile,
        target.column,
        classes=bool(outcome.classes),
        sizes=list(selection.sizes),
    )
    dependence = Dependence()
    if not (selection.splitting or design.groupings):
        dependence = Dependence.among(numbers, labels, profile)
    if selection.cluster and options.folds == options.test_size == 0:  # only errors were at stake
        dependence = replace(dependence, subjects=())
    days = [name for name in formula.features if name in dates]
    assignment = Assignment(selection, outcome, plan.splitter(0))
    holidays = find_holidays(days, dated, options.holidays, table, assignment, plan.training, place)
    if special := tuple(own.derivation for own in holidays):  # they waited for the test rows
        formula, parts = with_parts(formula, special), (*parts, *special)
        derived, table = (*derived, *special), _deriver(special, formula, selection).extend(table)
        profile = _profile(table, formula, selection, place)
        design, profile = designed(), _sampled_once(profile, copies) if copies else profile
    roles = list_roles(raw, replace(columns, formula=formula), design, profile, useless)
    can_bend = any(len(profile.numbers[number.atom].values) > 2 for number in design.numbers)
    return Prepared(
        table,
        selection,
        outcome,
        design,
        plan,
        roles,
        tuple(notes),
        _error_kind(options, outcome, design, plan, copies),
        profile.sample,
        can_bend,
        dependence,
        columns.promised,
        derived,
        with_parts_unpaired(columns.search, parts, profile),
        holidays,
        tuple(find_ways(selection, table, place)),
    )


def _sampled_once(profile: Profile, copies: Copies) -> Profile:
    """A row beside its own copy would look like a column that determines the target."""
    keys = copies.keys(profile.sample.frame(copies.keys.lookups))
    return replace(profile, sample=profile.sample.without_copies(keys))


def _error_kind(
    options: Options, outcome: Outcome, design: Design, plan: Plan, copies: Copies | None
) -> ErrorKind:
    errors = options.errors
    if options.cluster:
        return errors
    if errors == "classical" and not options.se:
        errors = outcome.family().default_errors
    if copies is not None and copies.sway_errors and options.se is None and not design.random:
        errors = "copies" if plan.clusters is copies else "cluster"
    if errors == "cluster" and not options.se and plan.clusters and plan.clusters.count <= _FEW:
        errors = "few clusters"
    if design.absorbed:  # as fixest does. HC3 would need the leverage of every fixed effect
        errors = "hc1" if options.se == "hc3" else options.se or "cluster"
    return errors


def _deriver(derived: tuple[Derivation, ...], formula: Formula, selection: Selection) -> Deriver:
    return Deriver(
        {own.name: own for own in derived},
        needed=formula.sources([selection.target.column, *selection.complete]),
        sizes=list(filter(None, [selection.weighing, *selection.sizes])),
    )


def _copies(
    keys: RowKeys,
    selection: Selection,
    outcome: Outcome,
    profile: Profile,
    table: Table,
    place: Place,
) -> Copies | None:
    """With counts, the user has said that equal rows are separate occurrences."""
    if selection.counts is not None or not may_have_copies(profile, keys):
        return None
    place.progress.begin_pass()
    return find_copies(keys, selection, outcome, profile, table, place.map)


def _profile(table: Table, formula: Formula, selection: Selection, place: Place) -> Profile:
    atoms = dict.fromkeys(atom.plain for atom in formula.atoms)
    is_number = {name: kind in ("number", "date") for name, kind in table.kinds.items()}
    numbers = [atom for atom in [*atoms, formula.target] if is_number[atom.column]]
    labels = [atom.column for atom in atoms if not is_number[atom.column]]
    labels += [*filter(None, [selection.fold]), *formula.groupings]
    profiler = Profiler(
        selection, numbers, list(dict.fromkeys(labels)), table.rows, table.level_rules
    )
    place.progress.begin_pass()
    return functools.reduce(operator.add, place.map(profiler, table.partitions))


def _named(notes: list[Note]) -> set[str]:
    return {name for note in notes for name in note.columns}


def _without(formula: Formula, gone: set[str]) -> Formula:
    kept = (term for term in formula.terms if gone.isdisjoint(atom.column for atom in term))
    return replace(formula, terms=tuple(kept))


def _check_baselines(formula: Formula, table: Table) -> None:
    for atom in formula.atoms:
        if atom.baseline is not None and table.kinds[atom.column] in ("number", "date"):
            raise InputError(
                sentences(
                    say("--baseline needs levels, and '{column}' holds dates.", column=atom.column)
                    if table.kinds[atom.column] == "date"
                    else say(
                        "--baseline needs levels, and '{column}' holds numbers.", column=atom.column
                    ),
                    say("To treat them as labels, name the column in --categorical."),
                )
            )


def _check_link(outcome: Outcome, formula: Formula, selection: Selection) -> None:
    mistakes = {
        say(
            "Give either --link or a transformed target such as {target}, not both.",
            target=outcome.atom.name,
        ): outcome.atom.transforms,
        say(
            "Fixed effects cannot be absorbed under this link. Write them as terms, with C(), or "
            "leave out --link."
        ): formula.absorbed and outcome.link not in ("probit", "cloglog"),
        say(
            "--exposure is for counts and amounts. For a chance, write offset() in a --formula."
        ): selection.exposure and not outcome.family().has_log_link,
    }
    for message, is_made in mistakes.items():
        if outcome.link and is_made:
            raise InputError(message)


def _check_task(options: Options, outcome: Outcome, selection: Selection) -> None:
    name = outcome.atom.column
    if selection.offsets and len(outcome.classes) > 2:
        raise InputError.saying(
            "offset() cannot be added: '{name}' has more than two classes.", name=name
        )
    if (options.increasing or options.decreasing) and outcome.family().outputs > 1:
        raise InputError.saying(
            "--increasing and --decreasing need one prediction, and '{name}' has a probability for "
            "each of {count} classes. Merge them into two, or give a --task that models a number.",
            name=name,
            count=len(outcome.classes),
        )
    if options.most_bands and outcome.family().outputs > 1:
        raise InputError.saying(
            "A band has one value, and '{name}' has more than two classes. Merge them into two, or "
            "give --task ordinal.",
            name=name,
        )
    if options.firth and outcome.task != "logistic":
        raise InputError.saying(
            "--firth is for logistic models, and '{name}' is modelled as a number.", name=name
        )
    if options.threshold != 0.5 and len(outcome.classes) != 2:
        raise InputError.saying(
            "--threshold needs a target with two classes, which '{name}' is not.", name=name
        )


def _check_learned(design: Design, outcome: Outcome) -> None:
    """A family with values of its own is fitted with a square matrix of the terms."""
    if outcome.family().is_learned and design.layout.dense > NARROW:
        raise InputError.saying(
            "A {task} model may have {most:,} numeric terms. Choose some with --features.",
            task=outcome.task,
            most=NARROW,
        )
    if outcome.task == "ordinal" and not (design.layout.intercept and design.layout.terms > 1):
        raise InputError.saying(
            "An ordinal model needs a term, and has cutpoints in place of an intercept. Name a "
            "column, and leave out - 1, + 0 and --no-intercept."
        )
    if outcome.task == "quantile" and design.absorbed:
        raise InputError.saying(
            "A quantile model cannot absorb fixed effects. Add them as terms, with C()."
        )
