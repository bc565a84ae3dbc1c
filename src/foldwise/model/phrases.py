"""A model in a few words, for the terminal and the report."""

import numpy as np
from numpy.typing import ArrayLike

from foldwise.model.schema import Candidate, ModelData, Target
from foldwise.notes import listed
from foldwise.numerics.arrays import Array


def title(model: ModelData) -> str:
    target = model.target
    if target.positive is not None:
        return f"Logistic regression: the chance that {target.column} is '{target.positive}'"
    if target.classes:
        return (
            f"Logistic regression: whether {target.column} is {listed(target.classes, last='or')}"
        )
    return f"Linear regression of {target.name}"


def describe_candidate(chosen: Candidate) -> str:
    kind = {0.0: "ridge", 1.0: "lasso"}.get(
        chosen.l1_ratio, f"elastic net, l1_ratio {chosen.l1_ratio:g}"
    )
    penalty = f"alpha {chosen.alpha:.3g} ({kind})" if chosen.alpha else "no penalty"
    return penalty + f", degree {chosen.degree}" * (chosen.degree > 1)


def describe_errors(model: ModelData) -> str:
    """How the standard errors were found, and why a coefficient may lack one."""
    inference = model.inference
    lacking = inference.method != "none" and any(
        None in term.std_error and None not in term.coefficient for term in model.terms
    )
    dash = " A dash marks a term that the rows cannot pin down, as when others add up to it."
    return inference.explanation + dash * lacking


def loss_name(target: Target) -> str:
    if target.classes:
        return "log loss"
    return f"RMSE of {target.name}" if target.transform else "RMSE"


def shown_loss(target: Target, loss: ArrayLike) -> Array:
    """A mean squared error is shown as its root, which has the target's units."""
    values = np.asarray(loss, float)
    return values if target.classes else np.asarray(np.sqrt(np.maximum(values, 0)))
