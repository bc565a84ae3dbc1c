"""Sentences about a saved model that stand beside its tables."""

from collections.abc import Iterable

from foldwise.formatting import number, p_value
from foldwise.model.schema import Caution, ModelData
from foldwise.notes import Note, listed

_STATISTICS = {
    "r2": "R²",
    "adjusted_r2": "adjusted R²",
    "pseudo_r2": "McFadden's R²",
    "log_likelihood": "log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "f": "F",
    "likelihood_ratio": "likelihood ratio",
    "wald": "Wald χ²",
}


def describe_statistics(model: ModelData) -> str:
    known = model.inference.statistics
    parts = [f"{name} {number(known[key])}" for key, name in _STATISTICS.items() if key in known]
    test = f" (p {p_value(known['test_p_value'])})" if "test_p_value" in known else ""
    return f"On its own rows: {', '.join(parts)}{test}."


def describe_errors(model: ModelData) -> str:
    """How the standard errors were found, and why a coefficient may lack one."""
    lacking = model.inference.method != "none" and any(
        None in term.std_error and None not in term.coefficient for term in model.terms
    )
    dash = " A dash marks a term that the rows cannot pin down, as when others add up to it."
    return model.inference.explanation + dash * lacking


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
