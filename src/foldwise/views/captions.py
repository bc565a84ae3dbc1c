"""Sentences about a saved model that stand beside its tables."""

import math
from collections.abc import Iterable

from foldwise.formatting import number, p_value, percent
from foldwise.model.schema import Caution, ModelData, ShapeScores
from foldwise.notes import Note, listed
from foldwise.views.target_words import TargetWords

_STATISTICS = {
    "r2": "R²",
    "adjusted_r2": "adjusted R²",
    "within_r2": "within R²",
    "pseudo_r2": "McFadden's R²",
    "deviance": "deviance",
    "dispersion": "dispersion",
    "log_likelihood": "log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "f": "F",
    "likelihood_ratio": "likelihood ratio",
    "wald": "Wald χ²",
}
_OVERDISPERSED = 1.2  # below it, standard errors are out by under a tenth


def describe_statistics(model: ModelData) -> str:
    known = model.inference.statistics
    names = _STATISTICS | ({"pseudo_r2": "deviance explained"} if model.family.has_deviance else {})
    parts = [f"{name} {number(known[key])}" for key, name in names.items() if key in known]
    test = f" (p {p_value(known['test_p_value'])})" if "test_p_value" in known else ""
    return f"On its own rows: {', '.join(parts)}{test}."


def describe_baseline(model: ModelData) -> str:
    return f"The baseline {'always ' * (not model.offsets)}predicts {TargetWords(model).baseline}."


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
    inference, trials = model.inference, model.target.trials
    dispersion = inference.statistics["dispersion"]
    words = (
        f"The {'successes' if trials else 'counts'} vary {number(dispersion, 3)} times as much as "
        f"a {'binomial' if trials else 'Poisson'} model assumes (the dispersion)."
    )
    if inference.method == "classical" and inference.residual_sd is None:
        return f"{words} Classical standard errors are then too small: leave out --se classical."
    return words + " The standard errors allow for that." * (inference.method in ("hc3", "cluster"))


def describe_spread(model: ModelData) -> str:
    """What the dispersion of a gamma or Tweedie model says about single rows."""
    if (dispersion := model.inference.statistics.get("dispersion")) is None:
        return ""
    words = f"The dispersion is {number(dispersion, 3)}: "
    if model.task == "gamma":
        return f"{words}a row's standard deviation is {percent(dispersion**0.5)} of its mean."
    power = number(model.target.power)
    return f"{words}a row's variance is that times its mean to the power {power}."


def describe_errors(model: ModelData) -> str:
    """How the standard errors were found, and why a coefficient may lack one."""
    lacking = model.inference.method != "none" and any(
        None in term.std_error and None not in term.coefficient and not term.at_bound
        for term in model.terms
    )
    dash = " A dash marks a term that the rows cannot pin down, as when others add up to it."
    return model.inference.explanation + dash * lacking


def describe_term_tests(model: ModelData) -> str:
    """How whole terms were tested, or why they were not."""
    has_interactions = any(":" in name for name in model.inference.term_tests)
    remark = " Each is tested without the interactions that contain it." * has_interactions
    return model.inference.term_test_method + remark


def describe_marginal_effects(model: ModelData) -> str:
    """How to read them, and their errors."""
    words = (
        "A number's effect is its slope for one unit (a date's, for one day), and a level's is its "
        "difference from the first level. Each is averaged over the rows."
    )
    if not model.inference.covariance_root:
        return f"{words} The model file has no covariance, so they have no errors."
    rough = " With curves and pairs they are approximate." * bool(model.shapes)
    return f"{words} {model.inference.explanation}{rough}"


def describe_shape_scores(model: ModelData) -> str:
    """The straight and the shaped score side by side, and which won; nothing with no search."""
    if (scores := model.shape_scores) is None:
        return ""
    words = TargetWords(model)
    straight, shaped = map(number, words.shown_loss([scores.straight_loss, scores.loss]).tolist())
    both = f"Validation {words.loss}: {straight} straight, {shaped} with shapes."
    return f"{both} {shape_outcome(scores)}"


def shape_outcome(scores: ShapeScores) -> str:
    if scores.is_chosen:
        is_behind = scores.loss > scores.straight_loss
        return f"Shapes are clearly better{', but for a few extreme rows' * is_behind}."
    how = "not clearly" if scores.loss < scores.straight_loss else "no"
    return f"Shapes are {how} better, so it stays straight."


def describe_directions(model: ModelData) -> str:
    """Which columns may move the prediction one way only; nothing if none."""
    ways = {"rise": model.increasing, "fall": model.decreasing}
    held = [f"only {way} with {listed(names, 30)}" for way, names in ways.items() if names]
    return f"The prediction may {', and '.join(held)}." * bool(held)


def describe_bent_slopes(model: ModelData) -> str:
    """A warning for the coefficient table of a model with shapes."""
    bent = [model.inputs[s.axes[0].input].name for s in model.shapes if len(s.axes) == 1]
    remarks = [f"The slope of {listed(bent, last='or')} is only the straight part of its curve."]
    remarks *= bool(bent)
    if len(bent) < len(model.shapes):
        remarks.append("Pairs add to these terms, and are not in the table.")
    return " ".join(remarks)


def note_lines(notes: Iterable[Note | Caution]) -> list[list[str]]:
    return [[note.code.replace("_", " "), note.message] for note in notes]
