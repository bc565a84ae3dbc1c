"""The options of a fit, and their checks."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Literal, get_args

from foldwise import arguments
from foldwise.arguments import flag
from foldwise.errors import InputError
from foldwise.limits import MAX_CANDIDATES, MAX_DEGREE, MAX_FOLDS, MAX_REPEATS
from foldwise.model.schema import Task
from foldwise.solvers.solution import Settings, SolverName
from foldwise.splits.plan import LEAVE_ONE_OUT, Request

Names = str | Sequence[str]
Missing = Literal["impute", "drop"]
Errors = Literal["classical", "hc3", "cluster"]
Rule = Literal["best", "1se"]


def _names_or_none(name: str, given: Any) -> Names:
    return arguments.names(name, given) or ()


def _label(name: str, given: Any) -> object:
    value = arguments.one(name, given)
    return value if isinstance(value, int | float) else str(value)


def _grid(_: str, given: Any) -> Any:
    return arguments.plain(given)


# Any other option takes one value.
_NORMALISERS: dict[str, Callable[[str, Any], Any]] = {
    **dict.fromkeys(
        ["target", "formula", "fold_column", "group", "time", "weights"], arguments.text
    ),
    **dict.fromkeys(["drop", "categorical", "unpenalised"], _names_or_none),
    **dict.fromkeys(["alpha", "l1_ratio", "degree"], _grid),
    **dict.fromkeys(["no_intercept", "firth", "no_report"], arguments.switch),
    **dict.fromkeys(["penalty_factors", "start"], arguments.by_name),
    "features": arguments.names,
    "positive": _label,
}


@dataclass(frozen=True)
class Options:
    """docs/reference.md explains each. None leaves the choice to the data."""

    target: str | None = None
    formula: str | None = None
    features: Names | None = None
    drop: Names = ()
    categorical: Names = ()
    task: Task | None = None
    positive: object = None
    alpha: float | Sequence[float] | None = None
    l1_ratio: float | Sequence[float] = 0.0
    degree: int | Sequence[int] = 1
    no_intercept: bool = False
    unpenalised: Names = ()
    penalty_factors: Mapping[str, float] = field(default_factory=dict)
    folds: int | Literal["loo"] | None = None
    repeats: int = 1
    test_size: float | None = None
    select: Rule = "best"
    fold_column: str | None = None
    group: str | None = None
    time: str | None = None
    weights: str | None = None
    seed: int = 0
    missing: Missing = "impute"
    se: Errors | None = None
    firth: bool = False
    threshold: float | Literal["cv"] = 0.5
    solver: SolverName = "auto"
    learning_rate: float | None = None
    max_iter: int | None = None
    start: Mapping[str, Any] | None = None
    no_report: bool = False

    def __post_init__(self) -> None:
        for option in fields(self):
            if (given := getattr(self, option.name)) is not None:
                value = _NORMALISERS.get(option.name, arguments.one)(option.name, given)
                object.__setattr__(self, option.name, value)
        self._check_each()
        self._check_together()

    @property
    def alphas(self) -> list[float] | None:
        if self.alpha is None:
            return [0.0] if self.firth else None
        return list(dict.fromkeys(numbers("alpha", self.alpha)))

    @property
    def l1_ratios(self) -> list[float]:
        return list(dict.fromkeys(numbers("l1_ratio", self.l1_ratio, high=1)))

    @property
    def degrees(self) -> list[int]:
        return sorted(set(map(int, numbers("degree", self.degree, 1, MAX_DEGREE, whole=True))))

    @property
    def settings(self) -> Settings:
        return Settings(self.solver, self.learning_rate, self.max_iter, self.seed, self.firth)

    @property
    def request(self) -> Request:
        folds = LEAVE_ONE_OUT if self.folds == "loo" else self.folds
        return Request(folds, self.test_size, int(self.seed))

    @property
    def errors(self) -> Errors:
        return self.se or ("classical" if self.group is None else "cluster")

    def _check_each(self) -> None:
        choices = {
            "task": Task,
            "missing": Missing,
            "se": Errors,
            "select": Rule,
            "solver": SolverName,
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in (None, *get_args(allowed)):
                either = " or ".join(get_args(allowed))
                raise InputError(f"{flag(name)} must be {either}; got {getattr(self, name)!r}.")
        ranges = {
            "folds": (0, MAX_FOLDS, True),
            "repeats": (1, MAX_REPEATS, True),
            "seed": (0, 2**63, True),
            "max_iter": (1, math.inf, True),
            "test_size": (0, 1, False),
            "threshold": (0, 1, False),
            "learning_rate": (0, math.inf, False),
        }
        for name, (low, high, whole) in ranges.items():
            value = getattr(self, name)
            if value is not None and (name, value) not in [("folds", "loo"), ("threshold", "cv")]:
                numbers(name, [value], low, high, whole=whole)
        numbers("penalty_factors", [1, *self.penalty_factors.values()])
        for entry in (self.start or {}).values():
            for value in entry.values() if isinstance(entry, dict) else [entry]:
                if value is not None and not (isinstance(value, Real) and math.isfinite(value)):
                    raise InputError(f"Starting values must be finite numbers; got {value!r}.")
        count = len(self.alphas or range(40)) * len(self.l1_ratios) * len(self.degrees)
        if count > MAX_CANDIDATES:
            raise InputError(f"That makes {count:,} candidates; the limit is {MAX_CANDIDATES:,}.")

    def _check_together(self) -> None:
        fixed_splits = self.fold_column is not None or self.time is not None
        mistakes = {
            "Name the column to predict with --target, or give a --formula.": (
                self.target is None and self.formula is None
            ),
            "--formula takes the place of --target and --features. Give one or the other.": (
                self.formula is not None and (self.target, self.features) != (None, None)
            ),
            "--folds must be 0, to skip cross-validation, or at least 2.": self.folds == 1,
            "--test-size must be below 1: it is the share of rows set aside.": self.test_size == 1,
            "--learning-rate must be above 0.": self.learning_rate == 0,
            "--learning-rate is for --solver gd or sgd.": (
                self.learning_rate is not None and self.solver == "auto"
            ),
            "Starting values are for --solver gd or sgd.": bool(self.start)
            and self.solver == "auto",
            "--solver sgd gives no exact zeros. With --l1-ratio, use --solver gd or auto.": (
                self.solver == "sgd" and any(self.l1_ratios)
            ),
            "--firth is its own penalty. Leave out --alpha and --solver.": (
                self.firth and (self.alphas != [0] or self.solver != "auto")
            ),
            "--time decides the splits by itself. Leave out --group and --fold-column.": (
                self.time is not None and (self.group, self.fold_column) != (None, None)
            ),
            "--repeats needs folds that are dealt at random, so that each repeat differs.": (
                self.repeats > 1 and (fixed_splits or self.folds in (0, "loo"))
            ),
            "--se cluster needs --group or --time, to say which rows belong together.": (
                self.se == "cluster" and (self.group, self.time) == (None, None)
            ),
        }
        for message, made in mistakes.items():
            if made:
                raise InputError(message)


def numbers(
    name: str, given: Any, low: float = 0, high: float = math.inf, *, whole: bool = False
) -> list[float]:
    """One number or several, each within its range."""
    kind: Any = Integral if whole else Real
    values = arguments.several(name, given) or ["nothing"]
    for value in values:
        is_number = isinstance(value, kind) and math.isfinite(value)
        if not is_number or not low <= float(value) <= high:
            span = f"from {low:g} to {high:,g}" if high < 1e9 else f"of {low:g} or more"
            raise InputError(f"{flag(name)} takes a {'whole ' * whole}number {span}; got {value}.")
    return [float(value) for value in values]
