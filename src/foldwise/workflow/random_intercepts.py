"""What a formula's `(1 | group)` asks of the workflow: its checks, and what the model saves."""

import msgspec

from foldwise.columns.outcome import Outcome
from foldwise.columns.profile import Profile
from foldwise.design.design import Design
from foldwise.engine.absorbing.level_sums import level_spans
from foldwise.errors import InputError
from foldwise.fitting.mixed import MOST_CROSSED
from foldwise.fitting.saving import Saved
from foldwise.model.model import Model
from foldwise.model.schema import FixedEffects


def check_random(design: Design, outcome: Outcome, profile: Profile) -> None:
    if design.random and len(outcome.classes) > 2:
        raise InputError.saying(
            "(1 | {name}) cannot be fitted: '{target}' has more than two classes. Merge them "
            "into two, or give a --task that models a number.",
            name=design.random[0].column,
            target=outcome.atom.column,
        )
    # Counts and trials may stand for many observations in a row.
    may_be_single = outcome.family().has_deviance or profile.total_weight > profile.used
    for label in design.random:
        if not 1 < len(label.levels) < profile.used + may_be_single:
            raise InputError.saying(
                "(1 | {name}) needs at least two groups, and fewer groups than rows. '{name}' has "
                "{count:,} in {rows:,} rows, so leave it out.",
                name=label.column,
                count=len(label.levels),
                rows=profile.used,
            )
    if sum(sorted(len(label.levels) for label in design.random)[:-1]) > MOST_CROSSED:
        raise InputError.saying(
            "Beside the longest, random intercepts may have {most:,} groups in all. Leave one out.",
            most=MOST_CROSSED,
        )


def with_random_intercepts(model: Model, design: Design, fitted: Saved) -> Model:
    """Each group column becomes one more input, which has no term."""
    assert fitted.fixed_effects is not None
    inputs, saved = list(model.inputs), []
    spans = level_spans([len(label.levels) for label in design.random])
    for label, span in zip(design.random, spans, strict=True):
        saved.append(FixedEffects(len(inputs), tuple(fitted.fixed_effects[span].tolist())))
        shares = fitted.group_shares[span].tolist()
        inputs.append(msgspec.structs.replace(label, shares=tuple(shares)))
    return msgspec.structs.replace(model, inputs=tuple(inputs), fixed_effects=tuple(saved))
