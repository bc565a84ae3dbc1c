"""A candidate in a few words. Notes and errors name candidates, so this lies below `views`."""

from foldwise.model.schema import Candidate


def describe_candidate(chosen: Candidate) -> str:
    kind = {0.0: "ridge", 1.0: "lasso"}.get(
        chosen.l1_ratio, f"elastic net, l1_ratio {chosen.l1_ratio:g}"
    )
    penalty = f"alpha {chosen.alpha:.3g} ({kind})" if chosen.alpha else "no penalty"
    return penalty + f", degree {chosen.degree}" * (chosen.degree > 1)
