"""What an exported table says of a model as a whole: above its terms, below them, and in notes."""

from dataclasses import dataclass
from itertools import pairwise

from foldwise.formatting import number
from foldwise.messages import joined, say
from foldwise.model.phrases import describe_candidate
from foldwise.model.schema import ModelData
from foldwise.notes import listed
from foldwise.views.captions import describe_directions
from foldwise.views.target_words import TargetWords

_FAMILIES = {
    "linear": say("Linear"),
    "logistic": say("Logistic"),
    "poisson": say("Poisson"),
    "gamma": say("Gamma"),
    "negbin": say("Negative binomial"),
    "ordinal": say("Ordered logit"),
}
_ERRORS = {
    "classical": say("classical"),
    "hc1": "HC1",
    "hc3": "HC3",
    "cluster": say("clustered"),
    "posterior": say("posterior"),
    "none": say("none"),
}


@dataclass(frozen=True)
class Estimate:
    """Rounded figures, each empty if unknown. A `word`, such as reference, stands in for them."""

    value: str = ""
    lower: str = ""
    upper: str = ""
    error: str = ""
    p: str = ""
    stars: str = ""
    word: str = ""


Facts = dict[str, Estimate]  # by the name of the row; one that no model fills is left out


def identity(model: ModelData) -> Facts:
    target, family = model.target, _FAMILIES.get(model.task, model.task)
    outcome = target.name if target.transform else TargetWords(model).outcome
    if target.positive is not None:
        outcome = f"{target.column} = {target.positive}"
    if model.margins > 1:
        family = say("Multinomial")
    elif model.task == "tweedie":
        family = say("Tweedie, power {power}", power=number(target.power))
    elif target.quantile:
        family = say("Quantile {level}", level=number(target.quantile))
    if link := "log" if target.ceiling else target.link:
        family = say("Binomial") if model.task == "logistic" else family
        family = say("{family}, {link} link", family=family, link=link)
    return {say("Target"): Estimate(word=outcome), say("Family"): Estimate(word=family)}


def parameters(model: ModelData) -> Facts:
    """Those that are not coefficients."""
    inference = model.inference
    found: dict[str, float] = {
        say("Standard deviation between levels of {name}", name=name): sd
        for name, sd in inference.group_sd.items()
    }
    if inference.group_sd and model.family.is_quadratic:
        found[say("Residual standard deviation")] = inference.residual_sd or 0
    found |= {"θ": inference.theta} if inference.theta else {}
    facts = {name: Estimate(number(value, 3)) for name, value in found.items()}
    errors = [number(error, 3) for error in inference.cutpoint_errors]
    each = zip(pairwise(model.target.classes), model.target.cutpoints, strict=False)
    for at, ((low, high), value) in enumerate(each):
        name = say("Cutpoint {low} | {high}", low=low, high=high)
        facts[name] = Estimate(number(value, 3), error=errors[at] if errors else "")
    return facts


def summary(model: ModelData) -> Facts:
    known, errors = model.inference.statistics, _ERRORS[model.inference.method]
    penalty = describe_candidate(model.chosen) if model.chosen.alpha else ""
    clusters = joined([f"{name} ({n:,})" for name, n in model.inference.clusters.items()], ", ")

    def figure(key: str, digits: int = 3, *, applies: bool = True) -> Estimate:
        return Estimate(number(known[key], digits) if key in known and applies else "")

    return {
        say("Number of rows"): Estimate(f"{model.rows:,}"),
        say("Weighted by"): Estimate(word=(model.reference and model.reference.weighted_by) or ""),
        say("Standard errors"): Estimate(word=say("unshrunk") if model.unshrunk else errors),
        say("Clusters"): Estimate(word=clusters),
        say("Penalty"): Estimate(word=say("learned") if model.learned_penalties else penalty),
        "R²": figure("r2"),
        say("Adjusted R²"): figure("adjusted_r2"),
        say("Within R²"): figure("within_r2"),
        say("McFadden's R²"): figure("pseudo_r2", applies=bool(model.target.classes)),
        say("Loss explained"): figure("pseudo_r2", applies=bool(model.target.quantile)),
        say("Deviance explained"): figure("pseudo_r2", applies=model.family.has_deviance),
        say("Log-likelihood"): figure("log_likelihood", 4),
        "AIC": figure("aic", 4),
        "BIC": figure("bic", 4),
    }


def reading_notes(model: ModelData, *, has_ratios: bool = True) -> list[str]:
    """What a reader of the coefficients alone would miss."""
    words, column, notes = TargetWords(model), model.target.column, list[str]()
    if has_ratios and model.family.has_log_link and model.exposure:
        notes.append(
            say(
                "A {ratio} multiplies the mean of '{column}' per unit of '{exposure}'.",
                ratio=words.ratio,
                column=column,
                exposure=model.exposure,
            )
        )
    elif has_ratios and model.family.has_log_link:
        notes.append(
            say("A {ratio} multiplies the mean of '{column}'.", ratio=words.ratio, column=column)
        )
    if offsets := listed(words.offsets):
        notes.append(say("Added as an offset, with no coefficient: {offsets}.", offsets=offsets))
    return [*notes, describe_directions(model)]
