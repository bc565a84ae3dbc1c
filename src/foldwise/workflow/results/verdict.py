"""Whether the model under- or overfits, as far as the held-out rows can tell.

The folds and the test rows are weighed together. Between them they hold out every row once, so
the verdict hardly depends on which rows the seed set aside. A difference counts only if it is
both large and beyond chance. Where the rows cannot tell a small gain from a useful one, the verdict
says so; another seed can then turn it into that doubt, but not into its opposite.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.arguments import flag
from foldwise.formatting import number, percent
from foldwise.limits import MAX_DEGREE
from foldwise.messages import joined, say, sentences
from foldwise.metrics.scores import Score
from foldwise.model.schema import Candidate, Target
from foldwise.notes import listed, series
from foldwise.options import STATING, Options
from foldwise.workflow.findings import CandidateScore, Findings, HeldOut, Verdict

_SMALL_GAIN, _LARGE_LOSS = 0.05, 0.25  # as shares of the baseline's loss
_LARGE_GAP = 0.2  # between training and unseen rows, as a share of the loss and of the gain
_WORSE, _FAR_WORSE = 1.25, 2.0  # the test loss over the validation loss
_FEW_ROWS_EACH = 20  # with more, a fixed effect's own error adds under 5% to the loss


@dataclass(frozen=True)
class Evidence:
    target: Target
    loss_name: str
    training_loss: float | None  # of step 2's model, on the fitted scale
    validation: HeldOut | None
    test: HeldOut | None
    rows_per_effect: float | None = None  # of the fixed effects with the most levels, if any
    unseen: str | None = None  # a label whose levels in the held-out rows were never trained on

    @property
    def parts(self) -> list[HeldOut]:
        return [part for part in (self.validation, self.test) if part is not None]


@dataclass(frozen=True)
class Choices:
    """What was tried and what could be, so that all advice can be followed."""

    options: Options
    chosen: Candidate
    cv: Sequence[CandidateScore]
    columns: int
    can_bend: bool  # whether some column is a number with more than two values
    is_absorbing: bool = False

    def against_overfitting(self) -> str:
        remedies: list[str] = [say("more rows")]
        remedies += [say("fewer columns")] * (self.columns > 1)
        remedies += [say("a lower degree")] * (self.chosen.degree > 1)
        if self.cv and not self.options.firth:
            if self.options.formula and not self.chosen.alpha:
                remedies.append(
                    say("--l1-ratio 0 with no --alpha, so that the folds choose a penalty")
                )
            elif self.options.alpha is not None and not self.options.formula:
                remedies.append(say("leaving out --alpha, so that the folds choose a penalty"))
        return say("Try {remedies}.", remedies=_either(remedies))

    def against_underfitting(self, *, looked: bool) -> str:
        remedies = [] if looked else self.more_flexible()
        if looked and self.options.shapes == "curves" and self.columns > 1:
            remedies.append("--shapes pairs")
        if self.chosen.alpha and self.chosen.alpha == min(self.options.alphas or [0]):
            remedies.append(say("a smaller --alpha"))
        remedies.append(say("other columns"))
        return say(
            "Try {remedies}.",
            remedies=_either(remedies, comma=not looked and self.options.formula is None),
        )

    def more_flexible(self) -> list[str]:
        degree, options = self.chosen.degree, self.options
        if self.is_absorbing:
            return [say("ns(x, 4) in the formula for a curve")] * self.can_bend
        if options.formula is not None:
            curves: list[str] = [say("s(x) in the formula for a curve")] * self.can_bend
            return curves + [say("s(x, z) in the formula for a pair")] * (self.columns > 1)
        if not self.can_bend and self.columns < 2:
            return []
        if options.stated and degree == 1:
            # The search starts by itself once nothing states the model.
            given = [flag(name) for name in STATING if name in options.said]
            given += ["--shapes none"] * (options.shapes == "none")
            given += ["--folds 0"] * (options.folds == 0)
            return [
                say(
                    "leaving out {options}, so that the folds look for shapes",
                    options=series(given),
                )
            ]
        if self.can_bend and degree < MAX_DEGREE:
            degrees = range(degree, min(degree + 2, MAX_DEGREE) + 1) if self.cv else [degree + 1]
            return [f"--degree {','.join(map(str, degrees))}"]
        return [say("interactions in a --formula")] * (self.columns > 1)

    def highest_degree_wins(self) -> bool:
        """By a tenth of the loss, and in nearly every fold."""
        degree = self.chosen.degree
        simpler = [row for row in self.cv if row.candidate.degree < degree]
        if not simpler or any(row.candidate.degree > degree for row in self.cv):
            return False
        own = next(row for row in self.cv if row.candidate == self.chosen)
        rival = min(simpler, key=lambda row: row.loss)
        wins = np.less(own.fold_losses, rival.fold_losses).mean()
        return bool(
            own.loss < 0.9 * rival.loss and wins >= (0.8 if len(own.fold_losses) < 30 else 0.6)
        )


@dataclass(frozen=True)
class _Gain:
    """The share of the baseline's loss that the model removes, and its 95% interval's reach."""

    share: float
    reach: float  # infinite if there is no interval

    @classmethod
    def over(cls, parts: Sequence[tuple[float, dict[str, Score]]]) -> "_Gain":
        """From each part's weight and scores. A part with no interval is as noisy as the rest."""
        baseline = sum(weight * (scores["loss"].baseline or 0) for weight, scores in parts)
        gains = [(weight, scores["gain"]) for weight, scores in parts]
        reaches = [(w, w * (g.upper - g.value)) for w, g in gains if g.upper is not None]
        reach = math.inf
        if reaches:
            covered = sum(weight for weight, _ in reaches) / sum(weight for weight, _ in gains)
            reach = math.hypot(*(own for _, own in reaches)) / math.sqrt(covered)
        return cls(sum(w * gain.value for w, gain in gains) / baseline, reach / baseline)

    @property
    def is_clear(self) -> bool:
        return self.share > self.reach

    @property
    def is_settled(self) -> bool:
        """Whether it is known to be small or not: its interval is on one side, or is narrow."""
        return self.reach < max(abs(self.share - _SMALL_GAIN), _SMALL_GAIN / 2)


def judge(evidence: Evidence, choices: Choices, *, looked: bool) -> Verdict:
    """`looked` tells whether anything tried curves or higher degrees, which show underfitting."""
    verdict = _judge(evidence, choices, looked=looked)
    if not evidence.parts:
        return verdict
    if evidence.unseen:
        remark = say(
            "Every held-out row is of a '{unseen}' that the model never saw, and gets the average "
            "effect, so the scores show what the other terms can do.",
            unseen=evidence.unseen,
        )
    elif (evidence.rows_per_effect or math.inf) < _FEW_ROWS_EACH and verdict.code != "balanced":
        remark = say(
            "A fixed effect that rests on few rows predicts poorly. That does not bear on the "
            "coefficients or their tests."
        )
    else:
        return verdict
    return Verdict(verdict.code, sentences(verdict.message, remark))


def heed_subjects(found: Findings) -> Findings:
    """Good scores prove nothing where held-out rows repeat the attributes of training rows."""
    for note in found.notes:
        # A note on one column only guesses from its name or its number of levels.
        is_shown = note.code == "repeated_subject" and len(note.columns) > 1
        if is_shown and found.verdict.code == "balanced":
            message = say(
                "Held-out rows repeat the training rows' {columns}, so the scores cannot show "
                "whether the model has learned subjects by heart. Give --group a column that names "
                "the subject.",
                columns=listed(note.columns),
            )
            return replace(found, verdict=Verdict("unknown", message))
    return found


def _judge(evidence: Evidence, choices: Choices, *, looked: bool) -> Verdict:
    parts, target, loss = evidence.parts, evidence.target, evidence.loss_name
    if not parts:
        return Verdict(
            "unknown", say("With no held-out score, under- and overfitting cannot be judged.")
        )
    if any("gain" not in (p.original_scores if target.transform else p.scores) for p in parts):
        return Verdict(
            "unstable",
            say(
                "Some of its predictions of '{column}' are too large to score. Look for extreme "
                "values.",
                column=target.column,
            ),
        )
    if not all(any(scores["loss"].baseline for scores in scale) for scale in _scales(parts)):
        return Verdict(
            "unknown", say("The held-out rows all have one value, so they show nothing.")
        )
    if mismatch := _test_mismatch(evidence, choices.options):
        return Verdict("unstable", mismatch)
    if gap := _overfitting(evidence):
        return Verdict(
            "overfit",
            sentences(
                say(
                    "It overfits: its {loss} is {share} lower on its own rows than on unseen ones.",
                    loss=loss,
                    share=percent(gap),
                ),
                choices.against_overfitting(),
            ),
        )
    gain = _Gain.over([(part.weight, part.user_scores) for part in parts])
    if doubt := _doubt(evidence, gain, choices):
        return doubt
    if gain.share < _SMALL_GAIN:
        share = percent(gain.share)
        if looked and gain.is_clear:
            finding = say(
                "These columns say little: on unseen rows its {loss} is only {share} below the "
                "baseline's.",
                loss=loss,
                share=share,
            )
        elif looked:
            finding = say(
                "These columns say little: on unseen rows it is not clearly better than the "
                "baseline."
            )
        elif gain.is_clear:
            finding = say(
                "It underfits, or these columns say little: on unseen rows its {loss} is only "
                "{share} below the baseline's.",
                loss=loss,
                share=share,
            )
        else:
            finding = say(
                "It underfits, or these columns say little: on unseen rows it is not clearly "
                "better than the baseline."
            )
        advice = choices.against_underfitting(looked=looked)
        if gain.is_clear and choices.options.task in ("poisson", "negbin", "tweedie"):
            advice = sentences(
                advice,
                say(
                    "Where events are rare, most of the deviance is chance, and a small gain "
                    "can still be useful: see the report's Lorenz curve."
                ),
            )
        return Verdict("underfit", sentences(finding, advice))
    if choices.highest_degree_wins():
        return Verdict(
            "underfit",
            sentences(
                say(
                    "It may still underfit: degree {degree}, the highest tried, is clearly the "
                    "best.",
                    degree=choices.chosen.degree,
                ),
                say("Try a higher one.") if choices.chosen.degree < MAX_DEGREE else "",
            ),
        )
    share = percent(gain.share)
    message = say(
        "No clear sign of overfitting: on unseen rows its {loss} is {share} below the baseline's.",
        loss=loss,
        share=share,
    )
    if looked:
        message = say(
            "No clear sign of under- or overfitting: on unseen rows its {loss} is {share} below "
            "the baseline's.",
            loss=loss,
            share=share,
        )
    if evidence.test is not None and evidence.test.user_scores["gain"].value <= 0:
        message = sentences(
            message,
            say("On the test rows alone it is no better than the baseline, which may be chance."),
        )
    if not looked and (remedies := choices.more_flexible()):
        message = sentences(
            message,
            say(
                "Nothing more flexible was tried, so it may underfit: try {remedies}.",
                remedies=_either(remedies),
            ),
        )
    return Verdict("balanced", message)


def _scales(parts: Sequence[HeldOut]) -> list[list[dict[str, Score]]]:
    return [[part.scores for part in parts], [part.user_scores for part in parts]]


def _test_mismatch(evidence: Evidence, options: Options) -> str | None:
    """Words for test rows that do much worse than the folds promised."""
    if evidence.validation is None or evidence.test is None:
        return None
    folds, test = evidence.validation.user_scores, evidence.test.user_scores
    promised, found, gain = folds["loss"], test["loss"], test["gain"]
    if found.value < 1e-12 * (found.baseline or 0):  # both are rounding errors
        return None
    lost = gain.value < 0
    if found.lower is None or promised.upper is None:
        sure = lost
    else:
        # One wild row makes the interval too wide to prove anything, but it is no less real.
        sure = found.lower > promised.upper or (lost and found.value > _FAR_WORSE * promised.value)
    reversed_ = gain.upper is not None and gain.upper < 0 < (folds["gain"].lower or 0)
    if sure and found.value > _WORSE * promised.value:
        times = found.value / promised.value if promised.value else math.inf
        loss, size = evidence.loss_name, number(times, 2)
        finding = say(
            "It does not hold up on the test rows: its {loss} there is {times} times that in the "
            "folds.",
            loss=loss,
            times=size,
        )
        if times >= 1e6:
            finding = say(
                "It does not hold up on the test rows: its {loss} there is far above that in the "
                "folds.",
                loss=loss,
            )
        finding = sentences(finding, say("It is also above the baseline's.") if lost else "")
    elif reversed_:
        finding = say(
            "It does not hold up on the test rows: there it is worse than the baseline, which it "
            "beats in the folds."
        )
    else:
        return None
    if options.time:
        return sentences(finding, say("Look for extreme values, or a change over time."))
    return sentences(finding, say("Look for extreme values, or rows of another kind."))


def _overfitting(evidence: Evidence) -> float | None:
    """How much lower the loss is on the training rows, if that matters and is beyond chance."""
    if evidence.rows_per_effect or evidence.unseen:
        return None  # the levels' own effects explain any gap
    unseen, training = evidence.parts[0].scores["loss"], evidence.training_loss
    if training is None or unseen.lower is None or unseen.lower <= training:
        return None
    gap, gained = unseen.value - training, (unseen.baseline or 0) - training
    return gap / unseen.value if gap > _LARGE_GAP * max(unseen.value, gained) else None


def _doubt(evidence: Evidence, gain: _Gain, choices: Choices) -> Verdict | None:
    """For a model that loses to the baseline, or whose gain is too noisy to judge."""
    target = evidence.target
    as_fitted = _Gain.over([(part.weight, part.scores) for part in evidence.parts])
    if as_fitted.is_clear and not gain.is_clear:
        advice = say("Look at the rows with the largest values and predictions.")
        if gain.share > 0:
            finding = say(
                "Over all held-out rows it beats the baseline for {name}, but not clearly for "
                "'{column}' itself, where the largest errors count most.",
                name=target.name,
                column=target.column,
            )
        else:
            finding = say(
                "Over all held-out rows it beats the baseline for {name}, but not for '{column}' "
                "itself, where the largest errors count most.",
                name=target.name,
                column=target.column,
            )
        return Verdict("unknown" if gain.share > 0 else "unstable", sentences(finding, advice))
    if gain.share < -_LARGE_LOSS:
        return Verdict(
            "unstable",
            sentences(
                say(
                    "On unseen rows it does worse than the baseline, which uses no column. "
                    "Look for extreme values."
                ),
                choices.against_overfitting(),
            ),
        )
    if gain.is_settled:
        return None
    loss, share = evidence.loss_name, percent(gain.share)
    if gain.share > 0 and gain.is_clear:
        finding = say(
            "The held-out errors are too few, or too uneven, to judge its {loss}: it is {share} "
            "below the baseline's, but much of that could be chance.",
            loss=loss,
            share=share,
        )
    elif gain.share > 0:
        finding = say(
            "The held-out errors are too few, or too uneven, to judge its {loss}: it is {share} "
            "below the baseline's, but that could be chance.",
            loss=loss,
            share=share,
        )
    else:
        finding = say(
            "The held-out errors are too few, or too uneven, to judge its {loss}: it is not below "
            "the baseline's, but that could be chance.",
            loss=loss,
        )
    return Verdict("unknown", sentences(finding, say("More rows would tell.")))


def _either(remedies: Sequence[str], *, comma: bool = False) -> str:
    """A `comma` sets the last apart from a remedy that has commas of its own."""
    *others, last = remedies
    if len(others) > 1 or (others and comma):
        return say("{others}, or {last}", others=joined(others, ", "), last=last)
    return series(remedies, "or")
