"""Steps 2 and 4 of a shaped model."""

from foldwise.declaration import ErrorKind
from foldwise.design.design import Design
from foldwise.shaping.contest import learn, mapper
from foldwise.shaping.learning import Brief
from foldwise.shaping.readings import Sample
from foldwise.shaping.refit import refit
from foldwise.shaping.saving import FinalShaped, finish
from foldwise.tuning.search import Trained


def retrain(
    tested: Trained | None,
    final: Trained,
    design: Design,
    brief: Brief,
    errors: ErrorKind,
    clusters: int,
) -> tuple[Trained | None, FinalShaped]:
    """Steps 2 and 4, from their straight models. Each learns its own shapes."""
    straights = [final] if tested is None or tested is final else [tested, final]
    drawn = [(own, Sample.of(own.problem, own.train.mix)) for own in straights]
    learned = mapper(final.problem)(lambda own: (own[1], learn(own[0], brief, own[1])), drawn)
    *earlier, (sample, shaped) = learned
    last = finish(shaped, design, sample.rows, errors, clusters, stated=bool(brief.stated))
    if not earlier:
        return tested and last.trained, last
    [(sample, shaped)] = earlier
    if sample.share == 1:
        return shaped.trained(), last
    shaped, ridge = refit(shaped)
    return shaped.trained(ridge.solution), last
