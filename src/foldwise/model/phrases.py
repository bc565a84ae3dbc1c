"""A candidate or a model in a few words. Notes and errors use them, so this lies below `views`."""

from foldwise.model.schema import Candidate, ModelData
from foldwise.notes import counted


def describe_candidate(chosen: Candidate) -> str:
    kind = {0.0: "ridge", 1.0: "lasso"}.get(
        chosen.l1_ratio, f"elastic net, l1_ratio {chosen.l1_ratio:g}"
    )
    penalty = f"alpha {chosen.alpha:.3g} ({kind})" if chosen.alpha else "no penalty"
    return penalty + f", degree {chosen.degree}" * (chosen.degree > 1)


def describe_model(model: ModelData) -> str:
    """With learned penalties, `model.chosen` is the straight candidate that lost."""
    penalty = "learned penalties" if model.learned_penalties else describe_candidate(model.chosen)
    return " and ".join(filter(None, [", ".join(shape_counts(model)), penalty]))


def describe_shapes(model: ModelData) -> str:
    has_pairs = any(shape.axes[1:] for shape in model.shapes)
    return " and ".join(shape_counts(model)) + " of columns" * has_pairs


def shape_counts(model: ModelData) -> list[str]:
    axes = [len(shape.axes) for shape in model.shapes]
    return [counted(axes.count(n), noun) for n, noun in [(1, "curve"), (2, "pair")] if n in axes]
