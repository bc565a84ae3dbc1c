"""Steps 2 and 4 of a shaped model."""

from foldwise.declaration import ErrorKind
from foldwise.design.design import Design
from foldwise.shaping.contest import learn, mapper
from foldwise.shaping.learning import Brief
from foldwise.shaping.readings import Sample
from foldwise.shaping.refit import refit
from foldwise.shaping.saving import FinalShaped, finish
from foldwise.shaping.shaped import Shaped
from foldwise.tuning.search import Trained


def retrain(
    tested: Trained | None,
    final: Trained,
    design: Design,
    brief: Brief,
    errors: ErrorKind = "classical",
    clusters: int = 0,
) -> tuple[Trained | None, FinalShaped]:
    """Steps 2 and 4, from their straight models. Each learns its own shapes."""

    def step(straight: Trained) -> tuple[Sample, Shaped]:
        sample = samples[straight is final]
        return sample, learn(straight, brief, sample)

    straights = [final] if tested is None or tested is final else [tested, final]
    samples = {own is final: Sample.of(own.problem, own.train.mix) for own in straights}
    *earlier, (sample, shaped) = mapper(final.problem)(step, straights)
    last = finish(shaped, design, sample.rows, errors, clusters, stated=bool(brief.stated))
    if not earlier:
        return tested and last.trained, last
    [(sample, shaped)] = earlier
    if sample.share == 1:
        return shaped.trained(), last
    shaped, ridge = refit(shaped)
    return shaped.trained(ridge.solution), last
