"""Sentences about a saved model that stand beside its tables."""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import Literal

from foldwise.formatting import number, p_value, percent
from foldwise.messages import joined, say, sentences
from foldwise.model.schema import Caution, ModelData, ShapeScores
from foldwise.notes import Note, listed
from foldwise.views.target_words import TargetWords

Kept = Literal["first", "largest", "best", "classes", "json", "show", "moved", "ends"]
_STATISTICS = {
    "r2": "R²",
    "adjusted_r2": say("adjusted R²"),
    "within_r2": say("within R²"),
    "pseudo_r2": say("McFadden's R²"),
    "deviance": say("deviance"),
    "dispersion": say("dispersion"),
    "log_likelihood": say("log-likelihood"),
    "aic": "AIC",
    "bic": "BIC",
    "f": "F",
    "likelihood_ratio": say("likelihood ratio"),
    "wald": say("Wald χ²"),
}
_ROLES = {
    "target": say("target"),
    "number": say("number"),
    "date": say("date"),
    "category": say("category"),
    "text": say("text"),
    "absorbed": say("absorbed"),
    "source": say("source"),
    "weights": say("weights"),
    "counts": say("counts"),
    "group": say("group"),
    "cluster": say("cluster"),
    "time": say("time"),
    "folds": say("folds"),
    "offset": say("offset"),
    "exposure": say("exposure"),
    "trials": say("trials"),
    "constant": say("constant"),
    "identifier": say("identifier"),
    "left out": say("left out"),
}
_OVERDISPERSED = 1.2  # below it, standard errors are out by under a tenth


def describe_statistics(model: ModelData) -> str:
    known = model.inference.statistics
    names = _STATISTICS | (
        {"pseudo_r2": say("deviance explained")} if model.family.has_deviance else {}
    )
    names |= {"pseudo_r2": say("loss explained")} if model.target.quantile else {}
    parts = (sentences(name, number(known[key])) for key, name in names.items() if key in known)
    test = f"(p {p_value(known['test_p_value'])})" if "test_p_value" in known else ""
    statistics = sentences(joined(parts, ", "), test)
    return say("On its own rows: {statistics}.", statistics=statistics)


def describe_baseline(model: ModelData) -> str:
    if model.offsets:
        return say("The baseline predicts {baseline}.", baseline=TargetWords(model).baseline)
    return say("The baseline always predicts {baseline}.", baseline=TargetWords(model).baseline)


def is_overdispersed(model: ModelData) -> bool:
    """Whether counts or trials clearly vary more than their family says."""
    if model.task != "poisson" and not model.target.trials:
        return False
    known = model.inference.statistics
    left = max(model.rows - known.get("parameters", 0), 1)
    return known.get("dispersion", 1) >= max(_OVERDISPERSED, 1 + 2 * math.sqrt(2 / left))


def describe_overdispersion(model: ModelData) -> str:
    if not is_overdispersed(model):
        return ""
    inference = model.inference
    times = number(inference.statistics["dispersion"], 3)
    words = say(
        "The counts vary {times} times as much as a Poisson model assumes (the dispersion).",
        times=times,
    )
    if model.target.trials:
        words = say(
            "The successes vary {times} times as much as a binomial model assumes (the "
            "dispersion).",
            times=times,
        )
    errors = (
        say("The standard errors allow for that.") if inference.method in ("hc3", "cluster") else ""
    )
    if inference.method == "classical" and inference.residual_sd is None:
        errors = say("Classical standard errors are then too small: leave out --se classical.")
    return sentences(words, errors, "" if model.target.trials else say("--task negbin models it."))


def describe_spread(model: ModelData) -> str:
    """What the dispersion of a gamma or Tweedie model says about single rows."""
    if (dispersion := model.inference.statistics.get("dispersion")) is None:
        return ""
    if model.task == "gamma":
        return say(
            "The dispersion is {dispersion}: a row's standard deviation is {share} of its mean.",
            dispersion=number(dispersion, 3),
            share=percent(dispersion**0.5),
        )
    return say(
        "The dispersion is {dispersion}: a row's variance is that times its mean to the power "
        "{power}.",
        dispersion=number(dispersion, 3),
        power=number(model.target.power),
    )


def describe_own_parameters(model: ModelData) -> str:
    """θ or the cutpoints, which no table of coefficients lists."""
    if theta := model.inference.theta:
        return say("θ is {theta}: a count's variance is its mean + mean² / θ.", theta=number(theta))
    each = zip(pairwise(model.target.classes), model.target.cutpoints, strict=False)
    if not (cutpoints := [f"{a} | {b} {number(cutpoint)}" for (a, b), cutpoint in each]):
        return ""
    return say(
        "Cutpoints: {cutpoints}. The log odds of a class or a lower one are its cutpoint less the "
        "sum of the terms.",
        cutpoints=joined(cutpoints, ", "),
    )


def describe_errors(model: ModelData) -> str:
    """How the standard errors were found, and why a coefficient may lack one."""
    lacking = model.inference.method != "none" and any(
        None in term.std_error and None not in term.coefficient and not term.at_bound
        for term in model.terms
    )
    dash = say("A dash marks a term that the rows cannot pin down, as when others add up to it.")
    groups = (
        say(
            "The random intercepts of '{name}' have a standard deviation of {sd}.",
            name=name,
            sd=number(sd),
        )
        for name, sd in model.inference.group_sd.items()
    )
    return sentences(
        describe_own_parameters(model),
        *groups,
        model.inference.explanation,
        dash if lacking else "",
    )


def describe_term_tests(model: ModelData) -> str:
    """How whole terms were tested, or why they were not."""
    has_interactions = any(":" in name for name in model.inference.term_tests)
    remark = (
        say("Each is tested without the interactions that contain it.") if has_interactions else ""
    )
    return sentences(model.inference.term_test_method, remark)


def describe_marginal_effects(model: ModelData) -> str:
    """How to read them, and their errors."""
    words = say(
        "A number's effect is its slope for one unit (a date's, for one day), and a level's is its "
        "difference from the first level. Each is averaged over the rows."
    )
    if not model.inference.covariance_root:
        return sentences(words, say("The model file has no covariance, so they have no errors."))
    rough = say("With curves and pairs they are approximate.") if model.shapes else ""
    return sentences(words, model.inference.explanation, rough)


def describe_shape_scores(model: ModelData) -> str:
    """The straight and the shaped score side by side, and which won; nothing with no search."""
    if (scores := model.shape_scores) is None:
        return ""
    words = TargetWords(model)
    if scores.smooth_loss is not None:
        smooth, banded = words.shown_loss([scores.smooth_loss, scores.loss]).tolist()
        return say(
            "Validation {loss}: {smooth} for the smooth model, {banded} in bands. Banding changed "
            "it by {change:+.1%}.",
            loss=words.loss,
            smooth=number(smooth),
            banded=number(banded),
            change=banded / smooth - 1 if smooth else 0,
        )
    straight, shaped = map(number, words.shown_loss([scores.straight_loss, scores.loss]).tolist())
    both = say(
        "Validation {loss}: {straight} straight, {shaped} with shapes.",
        loss=words.loss,
        straight=straight,
        shaped=shaped,
    )
    return sentences(both, shape_outcome(model, scores))


def shape_outcome(model: ModelData, scores: ShapeScores) -> str:
    if scores.is_chosen and not model.shapes and scores.loss > scores.straight_loss:
        return say("The two are about as good, so the one with only the clear effects is kept.")
    if scores.is_chosen and not model.shapes:
        return say("No curve or pair was worth keeping.")
    if scores.is_chosen and scores.loss > scores.straight_loss:
        return say("Shapes score a little worse, but are kept.")
    if scores.is_chosen:
        return say("Shapes score better, and are kept.")
    if scores.loss < scores.straight_loss:
        return say("Shapes are not clearly better, so it stays straight.")
    return say("Shapes are no better, so it stays straight.")


def describe_directions(model: ModelData, most: int = 30) -> str:
    """Which columns may move the prediction one way only; nothing if none."""
    rising, falling = listed(model.increasing, most), listed(model.decreasing, most)
    if rising and falling:
        return say(
            "The prediction may only rise with {rising}, and only fall with {falling}.",
            rising=rising,
            falling=falling,
        )
    if rising:
        return say("The prediction may only rise with {rising}.", rising=rising)
    return say("The prediction may only fall with {falling}.", falling=falling) if falling else ""


def describe_bent_slopes(model: ModelData) -> str:
    """A warning for the coefficient table of a model with shapes."""
    curves = [model.inputs[s.axes[0].input] for s in model.shapes if len(s.axes) == 1]
    bent = [own.name for own in curves if not getattr(own, "period", None)]  # a cycle has no slope
    remarks = [
        say(
            "The slope of {bent} is only the straight part of its curve.",
            bent=listed(bent, last="or"),
        )
    ]
    remarks *= bool(bent)
    if len(curves) < len(model.shapes):
        remarks.append(say("Pairs add to these terms, and are not in the table."))
    return joined(remarks)


def describe_cut(shown: int, total: int, kept: Kept) -> str:
    """Which part of a long list is shown; nothing for a whole one."""
    texts = {
        "first": say("Of {total:,}, these are the {shown:,} first.", total=total, shown=shown),
        "largest": say("Of {total:,}, these are the {shown:,} largest.", total=total, shown=shown),
        "best": say("Of {total:,}, these are the {shown:,} best.", total=total, shown=shown),
        "classes": say(
            "Of {total:,}, these are the {shown:,} most common classes.", total=total, shown=shown
        ),
        "moved": say(
            "Of {total:,}, these are the {shown:,} levels that the pair moves most.",
            total=total,
            shown=shown,
        ),
        "ends": say(
            "Of {total:,}, these are the {shown:,} highest, lowest and most common levels.",
            total=total,
            shown=shown,
        ),
        "json": say(
            "Of {total:,}, these are the {shown:,} first; --json gives them all.",
            total=total,
            shown=shown,
        ),
        "show": say(
            "Of {total:,}, these are the {shown:,} largest; the command foldwise show lists them "
            "all.",
            total=total,
            shown=shown,
        ),
    }
    return texts[kept] if shown < total else ""


def role_name(role: str) -> str:
    return _ROLES.get(role, role)


def note_lines(notes: Iterable[Note | Caution]) -> list[list[str]]:
    return [[note.code.replace("_", " "), note.message] for note in notes]
