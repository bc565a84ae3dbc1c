"""A candidate or a model in a few words. Notes and errors use them, so this lies below `views`."""

from foldwise.messages import joined, say, say_counted
from foldwise.model.schema import Candidate, ModelData


def describe_candidate(chosen: Candidate) -> str:
    kind = {0.0: say("ridge"), 1.0: say("lasso")}.get(
        chosen.l1_ratio, say("elastic net, l1_ratio {l1_ratio:g}", l1_ratio=chosen.l1_ratio)
    )
    penalty = (
        say("alpha {alpha:.3g} ({kind})", alpha=chosen.alpha, kind=kind)
        if chosen.alpha
        else say("no penalty")
    )
    return joined(
        [penalty, say("degree {degree}", degree=chosen.degree) if chosen.degree > 1 else ""], ", "
    )


def describe_model(model: ModelData) -> str:
    """With learned penalties, `model.chosen` is the straight candidate that lost."""
    penalty = (
        say("learned penalties") if model.learned_penalties else describe_candidate(model.chosen)
    )
    shapes = joined(_counts(model), ", ")
    return _both(shapes, penalty)


def describe_shapes(model: ModelData) -> str:
    curves, pairs = _counts(model)
    return _both(curves, pairs and say("{pairs} of columns", pairs=pairs))


def shape_counts(model: ModelData) -> str:
    return _both(*_counts(model))


def _counts(model: ModelData) -> tuple[str, str]:
    curves, pairs = map([len(shape.axes) for shape in model.shapes].count, (1, 2))
    alone = say_counted("{count:,.0f} curve", "{count:,.0f} curves", curves)
    if model.is_banded:
        alone = say_counted("{count:,.0f} table of bands", "{count:,.0f} tables of bands", curves)
    together = say_counted("{count:,.0f} pair", "{count:,.0f} pairs", pairs)
    return alone if curves else "", together if pairs else ""


def _both(others: str, last: str) -> str:
    return (
        say("{others} and {last}", others=others, last=last) if others and last else others or last
    )
