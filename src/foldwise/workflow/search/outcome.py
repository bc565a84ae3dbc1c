"""What steps 1, 2 and 4 of an additive model hand on."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from foldwise.fitting.trained import Additive
from foldwise.tuning.validation import Validation
from foldwise.workflow.search.growing import Wishes
from foldwise.workflow.search.sizes import Effect


@dataclass(frozen=True)
class Searched:
    """What a search found, beside its models. Losses are those of the folds."""

    wishes: Wishes
    loss: float
    straight_loss: float
    sizes: tuple[float, ...]  # the loss with 1, 2, ... effects
    smooth_loss: float | None = None  # before banding, which `sizes` are too
    further: tuple[Effect, ...] = ()  # those that step 4 would add next, in order
    told_by: Mapping[int, int] = field(default_factory=dict)  # of the columns that are left out
    helpful: Collection[int] = ()  # those of them that would help, but too little


@dataclass(frozen=True)
class Outcome:
    """With no `final`, the straight model stands."""

    searched: Searched | None = None
    validation: Validation | None = None
    tested: Additive | None = None
    final: Additive | None = None
