"""From the options to the columns that they name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec

from foldwise.columns.atoms import Atom, Formula
from foldwise.columns.selection import Selection
from foldwise.declaration import Names, Task
from foldwise.design.directions import through_expressions
from foldwise.design.formula import parse_formula
from foldwise.errors import InputError
from foldwise.notes import listed
from foldwise.options import Options
from foldwise.reading.names import find_columns
from foldwise.reading.table import Kind


@dataclass(frozen=True)
class SearchColumns:
    straight: list[str]
    no_pairs: list[list[str]]  # each is a column or a pair
    focus: list[str]


@dataclass(frozen=True)
class Columns:
    formula: Formula
    selection: Selection
    named: frozenset[str]  # features that the user asked for by name
    kinds: dict[str, Kind | None]  # of every column to use; None is decided from its values
    penalty_factors: dict[str, float]
    task: Task | None
    labels: frozenset[str]  # those that the user said are labels
    promised: dict[str, int]  # +1 for each column in --increasing, −1 in --decreasing
    directions: dict[str, int]  # what that takes of each feature, derived ones too
    search: SearchColumns

    @property
    def stored_kinds(self) -> dict[str, Kind | None]:
        """`kinds`, with the sources of each derived column in its place."""
        return {name: self.kinds.get(name) for name in self.formula.sources(self.kinds)}


def _holder_of_levels(formula: Formula, name: str) -> str:
    """A column's name also stands for the one derived label that is made of it, such as its cut."""
    atoms = {atom.column: atom for atom in formula.atoms}
    labels = [
        own.name
        for own in formula.derived
        if own.name in atoms and name in own.expression.sources
        if own.expression.breaks or own.expression.is_truth or atoms[own.name].as_label
    ]
    if name in atoms:  # a column that is cut holds numbers, so it has no levels of its own
        cuts = {own.name for own in formula.derived if own.expression.breaks}
        labels = [label for label in labels if label in cuts and not atoms[name].as_label]
    if labels[1:]:
        raise InputError.saying(
            "--baseline names '{name}', which could mean {labels}. Give the level in the "
            'formula, as in C(…, ref="…").',
            name=name,
            labels=listed(labels, last="or"),
        )
    return labels[0] if labels else name


def _with_baselines(formula: Formula, baselines: dict[str, str]) -> Formula:
    baselines = {_holder_of_levels(formula, name): level for name, level in baselines.items()}
    if strays := [name for name in baselines if name not in formula.features]:
        raise InputError.saying(
            "--baseline names '{name}', which is not a feature.", name=strays[0]
        )

    def based(atom: Atom) -> Atom:
        level = baselines.get(atom.column, atom.baseline)
        if atom.baseline not in (None, level):
            raise InputError.saying(
                "The formula gives '{column}' the baseline '{baseline}', and --baseline gives "
                "it '{level}'. Leave out one of the two.",
                column=atom.column,
                baseline=atom.baseline,
                level=level,
            )
        return msgspec.structs.replace(atom, baseline=level)

    return replace(formula, terms=tuple(tuple(map(based, term)) for term in formula.terms))


def _with_words(formula: Formula, named: list[str], options: Options) -> Formula:
    """With no search, a text is stated as a curve is, since it too learns its own penalty."""
    texts = list(dict.fromkeys([*named, *(own.column for own in formula.atoms if own.as_words)]))
    terms = list(formula.terms)
    for name in texts:
        uses = [term for term in terms if name in (atom.column for atom in term)]
        words = (Atom(name, as_words=True),)
        if uses not in ([words], [(Atom(name),)]) or name in options.categorical:
            raise InputError.saying(
                "To be read as words, '{name}' must be a feature on its own, and in no other term.",
                name=name,
            )
        terms[terms.index(uses[0])] = words
    stated = [(Atom(name),) for name in texts if options.most_shapes == "none" or formula.shapes]
    return replace(formula, terms=tuple(terms), shapes=(*formula.shapes, *stated))


def _check_shapes(formula: Formula, options: Options) -> None:
    """A shape's smoothness is learned as a ridge penalty, by the default solver."""
    has_words = any(atom.as_words for atom in formula.atoms)
    if not formula.intercept:
        raise InputError.saying(
            "{term} needs an intercept. Leave out --no-intercept, - 1 and + 0.",
            term="words()" if has_words else "s()" if formula.shapes else "(1 | group)",
        )
    conflicts = {
        "--shapes none": options.shapes == "none",
        "--firth": options.firth,
        f"--solver {options.solver}": options.solver != "auto",
        "--l1-ratio": any(options.l1_ratios),
        "--degree": options.degrees != [1],
    }
    for option, is_given in conflicts.items():
        if is_given and formula.random:
            raise InputError.saying(
                "(1 | group) learns its own penalty, and cannot be fitted with {option}. Leave "
                "that out.",
                option=option,
            )
        if is_given and has_words:
            raise InputError.saying(
                "Words learn their own penalty, and cannot be fitted with {option}. Leave that "
                "out, or leave out the text.",
                option=option,
            )
        if is_given:
            raise InputError.saying(
                "s() learns its own penalty, and cannot be fitted with {option}. Leave that "
                "out, or write ns(x, 4) for a spline of a fixed size.",
                option=option,
            )


def _directions(rising: list[str], falling: list[str], features: list[str]) -> dict[str, int]:
    if both := [name for name in rising if name in falling]:
        raise InputError.saying(
            "'{name}' is in both --increasing and --decreasing. Keep it in one, or leave it "
            "out with --drop if it should have no effect.",
            name=both[0],
        )
    for option, names in (("--increasing", rising), ("--decreasing", falling)):
        if strays := [name for name in names if name not in features]:
            raise InputError.saying(
                "{option} names '{name}', which is not a feature. Make it one, or leave it out "
                "of {option}.",
                option=option,
                name=strays[0],
            )
    return dict.fromkeys(rising, 1) | dict.fromkeys(falling, -1)


def _check_absorbed(formula: Formula, time: str | None, labels: set[str]) -> None:
    if time in formula.absorbed:
        raise InputError.saying(
            "--time validates on later rows, whose fixed effects of '{time}' cannot be known. "
            "Leave out --time, or move '{time}' before the | as a trend.",
            time=time,
        )
    for name in set(formula.absorbed).intersection(formula.features) - labels:
        raise InputError.saying(
            "'{name}' is absorbed, so it is read as labels. For an effect that differs between "
            "its levels, write C({name}):x before the |.",
            name=name,
        )


def resolve_columns(options: Options, columns: Sequence[str]) -> Columns:
    def many(names: Names) -> list[str]:
        return find_columns(names, columns) if names else []

    def with_derived(names: Names) -> list[str]:
        derived = [own.name for own in formula.derived]
        return find_columns(names, [*columns, *derived]) if names else []

    def one(name: str | None) -> str | None:
        return None if name is None else many([name])[0]

    weights, counts, group, time, fold = map(
        one, [options.weights, options.counts, options.group, options.time, options.fold_column]
    )
    weighing = counts if weights is None else weights
    dropped = set(many(options.drop))
    exposure, trials = one(options.exposure), one(options.trials)
    reserved = dropped | set(filter(None, [weighing, group, fold, exposure, trials]))
    cluster = tuple(dict.fromkeys(many(options.cluster)))
    if options.cluster and len(cluster) not in (1, 2):
        raise InputError.saying(
            "--cluster takes one or two columns, and got {count}. A column whose clusters lie "
            "within another's, as firms do in industries, can be left out.",
            count=len(cluster),
        )
    reserved |= set(cluster) - {time}
    if options.formula is not None:
        written = parse_formula(options.formula, columns, set(columns))
        reserved |= {*written.sources(atom.column for atom in written.offsets), *written.groupings}
        formula, named = parse_formula(options.formula, columns, reserved), written.features
    else:
        target = many([str(options.target)])[0]
        named = [] if options.features is None else many(options.features)
        others = [name for name in columns if name not in reserved and name != target]
        chosen = others if options.features is None else [n for n in named if n not in dropped]
        formula = Formula(Atom(target), tuple((Atom(name),) for name in dict.fromkeys(chosen)))
    formula = replace(formula, intercept=formula.intercept and not options.no_intercept)
    if options.se == "cluster" and not (cluster or group or time or formula.absorbed):
        raise InputError.saying(
            "--se cluster needs --cluster, --group or --time, to say which rows belong together."
        )
    formula = _with_words(formula, many(options.text), options)
    if formula.shapes or formula.random:
        _check_shapes(formula, options)
    target, features = formula.target.column, formula.features
    selection = Selection(
        formula.target, weights, group, time, fold, counts=counts, cluster=cluster
    )
    selection = replace(selection, offsets=formula.offsets, exposure=exposure, trials=trials)
    complete = [*selection.known, *cluster] if options.drops_incomplete_rows else []
    if group in formula.groupings and options.missing != "impute":
        complete.append(str(group))  # before the splits refuse a row that has no group
    selection = replace(selection, complete=tuple(complete))
    behind = formula.sources(features)
    given = {*behind, *formula.sources(selection.known), *formula.groupings}
    # Some of a derived target's columns may be features, as in I(after - before) ~ before.
    roles = weighing, group, time, fold, *cluster
    if target in roles or given.issuperset(formula.sources([target])):
        raise InputError.saying(
            "'{target}' is the target, so it cannot also be a feature or have another role.",
            target=target,
        )
    if not features and (options.formula is None or not formula.intercept):
        raise InputError.saying("No column is left to predict '{target}' from.", target=target)

    labels = {atom.column for atom in formula.atoms if atom.as_label}
    labels |= {*many(options.categorical), *filter(None, [group, fold])}
    _check_absorbed(formula, time, labels)
    labels |= set(formula.groupings)
    kinds: dict[str, Kind | None] = {}
    for name in [target, *features, weighing, group, time, fold, *formula.groupings]:
        if name is not None:
            kinds[name] = "number" if name == weighing else "label" if name in labels else None
    kinds |= {atom.column: "label" for atom in formula.atoms if atom.as_words}
    for name in selection.known:
        if name in labels:
            raise InputError.saying(
                "'{name}' must be a number, so it cannot also be a label or a group.", name=name
            )
        kinds[name] = "number"
    task = options.task or ("logistic" if target in labels or trials else None)
    is_number = task not in (None, "logistic", "ordinal") or trials or formula.target.transforms
    kinds[target] = "number" if is_number else None
    read = formula.sources(kinds)  # a year that is also a trend stays a number
    kinds |= {name: "label" for name in cluster if name not in read}
    given_factors, levels = options.penalty_factors, options.baseline
    factors = dict(zip(with_derived(list(given_factors)), given_factors.values(), strict=True))
    factors |= dict.fromkeys(with_derived(options.unpenalised), 0.0)
    if strays := [name for name in factors if name not in features]:
        raise InputError.saying(
            "'{name}' is given a penalty of its own, but it is not a feature.", name=strays[0]
        )
    baselines = dict(zip(with_derived(list(levels)), levels.values(), strict=True))
    if baselines:
        formula = _with_baselines(formula, baselines)
    if time is not None:  # a trend can count the rows, and is no identifier
        named = [*named, time]
    rising, falling = with_derived(options.increasing), with_derived(options.decreasing)
    promised = _directions(rising, falling, [*features, *behind])
    pairs = [many([name] if name in columns else name.split(":", 1)) for name in options.no_pairs]
    search = SearchColumns(many(options.straight), pairs, many(options.focus))
    asked = [*search.straight, *search.focus, *(name for pair in pairs for name in pair)]
    if strays := [name for name in asked if name not in features]:
        raise InputError.saying(
            "'{name}' is named in --straight, --no-pairs or --focus, but it is not a feature.",
            name=strays[0],
        )
    named = [*named, *promised, *search.focus]
    added = [exposure, *(atom.column for atom in formula.offsets)]
    if opposed := [name for name in promised if promised[name] < 0 and name in added]:
        raise InputError.saying(
            "--decreasing cannot hold for '{name}': as the exposure or an offset, it also "
            "raises the prediction. Give it only one of these roles.",
            name=opposed[0],
        )
    directions = through_expressions(formula, promised)
    for own in formula.derived:  # as 0 and 1, a truth has a coefficient whose sign can be kept
        if own.name in directions and own.expression.is_truth and own.name not in labels:
            kinds[own.name] = "number"
    return Columns(
        formula,
        selection,
        frozenset(named),
        kinds,
        factors,
        task,
        frozenset(labels),
        promised,
        directions,
        search,
    )
