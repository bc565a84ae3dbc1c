"""What a fit is asked to do: its options, checked together and in the forms that the steps use."""

import math
from numbers import Real

from foldwise.arguments import flag, numbers
from foldwise.declaration import ErrorKind, FitFields, MostShapes
from foldwise.errors import InputError
from foldwise.families import family_of
from foldwise.limits import MAX_CANDIDATES
from foldwise.messages import say
from foldwise.notes import series
from foldwise.solvers.solution import Settings
from foldwise.splits.plan import LEAVE_ONE_OUT, Request

# Giving any of these states the model.
STATING = (
    "formula",
    "alpha",
    "l1_ratio",
    "degree",
    "solver",
    "firth",
    "no_intercept",
    "unpenalised",
    "penalty_factors",
)
# Giving any of these asks for a penalty, or says how strong it is.
_ABOUT_PENALTY = ("alpha", "l1_ratio", "unpenalised", "penalty_factors", "firth")
_STEERING = ("max_effects", "straight", "no_pairs", "focus")  # these need a search
_USUAL_BANDS = 8


class Options(FitFields):
    """None leaves the choice to the data. `said` tells what was given from what is a default."""

    @property
    def stated(self) -> bool:
        """Whether the user named the model, which must then be fitted exactly as it is named."""
        return self.shapes == "none" or any(name in self.said for name in STATING)

    @property
    def prefers_no_penalty(self) -> bool:
        """A formula is fitted as in R, unless a penalty is asked for or that fit does not exist."""
        return self.formula is not None and self.said.keys().isdisjoint(_ABOUT_PENALTY)

    @property
    def drops_incomplete_rows(self) -> bool:
        """Filling with the mean biases the coefficients that a formula is written to estimate."""
        if self.missing is not None:
            return self.missing == "drop"
        return self.prefers_no_penalty or (self.formula is not None and self.alphas == [0])

    @property
    def most_shapes(self) -> MostShapes:
        """The most that the search may add to straight terms, if there are folds to judge by."""
        if self.shapes == "bands":
            return "pairs"
        return self.shapes or ("none" if self.stated else "pairs")

    @property
    def most_bands(self) -> int:
        """0 unless the model is to be banded."""
        return (self.max_bands or _USUAL_BANDS) * (self.shapes == "bands")

    @property
    def alphas(self) -> list[float] | None:
        if self.alpha is None:
            return [0.0] if self.firth else None
        return list(dict.fromkeys(numbers("alpha", self.alpha)))

    @property
    def l1_ratios(self) -> list[float]:
        return list(dict.fromkeys(numbers("l1_ratio", self.l1_ratio or 0)))

    @property
    def degrees(self) -> list[int]:
        return sorted(set(map(int, numbers("degree", self.degree or 1))))

    @property
    def settings(self) -> Settings:
        return Settings(self.solver, self.learning_rate, self.max_iter, self.seed, self.firth)

    @property
    def request(self) -> Request:
        folds = LEAVE_ONE_OUT if self.folds == "loo" else self.folds
        return Request(folds, self.test_size, int(self.seed))

    @property
    def errors(self) -> ErrorKind:
        """As far as the options tell. The family, and copies of rows, can change the default."""
        if self.cluster or (self.se is None and self.group is not None):
            return "cluster"
        if (self.weights, self.trials) != (None, None) and self.se in (None, "hc3"):
            return "weighted"
        return self.se or "classical"

    def __post_init__(self) -> None:
        super().__post_init__()
        numbers("penalty_factors", [1, *self.penalty_factors.values()])
        for entry in (self.start or {}).values():
            for value in entry.values() if isinstance(entry, dict) else [entry]:
                if value is not None and not (isinstance(value, Real) and math.isfinite(value)):
                    raise InputError.saying(
                        "Starting values must be finite numbers; got {value!r}.", value=value
                    )
        count = len(self.alphas or range(40)) * len(self.l1_ratios) * len(self.degrees)
        if count > MAX_CANDIDATES:
            raise InputError.saying(
                "That makes {count:,} candidates; the limit is {limit:,}.",
                count=count,
                limit=MAX_CANDIDATES,
            )
        fixed_splits = self.fold_column is not None or self.time is not None
        is_auto = self.solver == "auto"
        mistakes = {
            say("Name the column to predict with --target, or give a --formula."): (
                self.target is None and self.formula is None
            ),
            say("--formula takes the place of --target and --features. Give one or the other."): (
                self.formula is not None and (self.target, self.features) != (None, None)
            ),
            say("--folds must be 0, to skip cross-validation, or at least 2."): self.folds == 1,
            say("--test-size must be below 1: it is the share of rows set aside."): (
                self.test_size == 1
            ),
            say("--learning-rate must be above 0."): self.learning_rate == 0,
            say("--learning-rate is for --solver gd or sgd."): bool(self.learning_rate) and is_auto,
            say("Starting values are for --solver gd or sgd."): bool(self.start) and is_auto,
            say("--solver sgd gives no exact zeros. With --l1-ratio, use --solver gd or auto."): (
                self.solver == "sgd" and any(self.l1_ratios)
            ),
            say("--firth is its own penalty. Leave out --alpha and --solver."): (
                self.firth and (self.alphas != [0] or not is_auto)
            ),
            say("--time decides the splits by itself. Leave out --fold-column."): (
                self.time is not None and self.fold_column is not None
            ),
            say(
                "--group and --time name the same column. Equal times stay together, so --time is "
                "enough."
            ): self.time is not None and self.time == self.group,
            say(
                "--cluster and --se {se} ask for different standard errors. Leave out one of them.",
                se=self.se,
            ): bool(self.cluster) and self.se not in (None, "cluster"),
            say("--gap needs --time, to say when each row happened."): (
                bool(self.gap) and self.time is None
            ),
            say(
                "Give --weights or --counts, not both. For rows that have both, pass their "
                "product as --weights: the coefficients are the same, and the errors are cautious."
            ): (self.weights is not None and self.counts is not None),
            say("--firth is for the logit link. Leave out --link or --firth."): (
                self.firth and self.link not in (None, "logit")
            ),
            say("--quantile is for --task quantile."): (
                self.quantile is not None and self.task != "quantile"
            ),
            say("--max-bands is for --shapes bands."): bool(self.max_bands) and not self.most_bands,
            say("Words make no lookup table. Leave out --text, or --shapes bands."): (
                bool(self.text) and bool(self.most_bands)
            ),
            say("A banded model has no calendar. Leave out --holidays, or --shapes bands."): (
                bool(self.holidays) and bool(self.most_bands)
            ),
            say("--order is for --task ordinal."): bool(self.order) and self.task != "ordinal",
            say(
                "--task {task} takes a ridge penalty or none, and its own solver. Leave out "
                "--l1-ratio and --solver.",
                task=self.task,
            ): (
                self.task in ("negbin", "ordinal", "quantile")
                and (any(self.l1_ratios) or not is_auto)
            ),
            say("--power is for --task tweedie."): (
                self.power is not None and self.task != "tweedie"
            ),
            say(
                "--exposure needs a log link: add --task poisson for counts, or gamma or tweedie "
                "for amounts. In other models, write offset() in a --formula."
            ): (
                self.exposure is not None
                and not family_of(self.task or "linear", 2, link=self.link).has_log_link
            ),
            say(
                "--trials makes a logistic model. Leave out --task, or use --exposure for a rate."
            ): (self.trials is not None and self.task not in (None, "logistic")),
            say(
                "Give --trials or --counts, not both. Multiply the successes and the trials by "
                "the counts: the coefficients are the same."
            ): (self.trials is not None and self.counts is not None),
            say("--repeats needs folds that are dealt at random, so that each repeat differs."): (
                self.repeats > 1 and (fixed_splits or self.folds in (0, "loo"))
            ),
        }
        for message, made in mistakes.items():
            if made:
                raise InputError(message)
        if self.shapes not in (None, "none"):
            self._check_open()
        stating = [flag(name) for name in STATING if name in self.said]
        stating += ["--shapes none"] * (self.shapes == "none") + ["--folds 0"] * (self.folds == 0)
        if stating and (steering := [flag(name) for name in _STEERING if getattr(self, name)]):
            raise InputError.saying(
                "A model with {stating} is fitted exactly as stated, so there is no search for "
                "{steering} to steer. Leave out one or the other.",
                stating=series(stating),
                steering=series(steering),
            )

    def _check_open(self) -> None:
        shapes = self.shapes
        if self.formula is not None:
            raise InputError.saying(
                "A formula is fitted exactly as written, so leave out --shapes {shapes}. In a "
                "formula, write s(x) for a curve and s(x, z) for a pair.",
                shapes=shapes,
            )
        if given := series([flag(name) for name in STATING if name in self.said]):
            raise InputError.saying(
                "--shapes {shapes} searches for the model, but one with {given} is fitted exactly "
                "as stated. Leave out {given} to search, or else leave out --shapes {shapes}.",
                shapes=shapes,
                given=given,
            )
        if self.folds == 0:
            raise InputError.saying(
                "--shapes {shapes} needs folds to judge the shapes by. Leave out --folds 0 to "
                "search, or else leave out --shapes {shapes}.",
                shapes=shapes,
            )
