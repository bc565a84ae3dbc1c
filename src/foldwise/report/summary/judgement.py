"""The first page's one judgement of a model, and the simple guess that it is measured against."""

from dataclasses import dataclass
from typing import Literal

from foldwise.messages import say, sentences
from foldwise.model.schema import ModelData
from foldwise.notes import listed
from foldwise.report.summary.check import Check
from foldwise.views.target_words import TargetWords
from foldwise.views.unseen_rows import why_unranked

_LITTLE, _FAR = 0.1, 0.6  # shares of the baseline's loss
_FAR_IN_FIGURES = 1 / 3  # of its average miss, or of its wrong answers

Tone = Literal["green", "orange", "red"]


@dataclass(frozen=True)
class Judgement:
    tone: Tone
    headline: str
    grounds: str


def judgement(check: Check) -> Judgement:
    found, target = check.found, check.found.model.target
    if not check.parts:
        return Judgement(
            "orange",
            say("It has not been checked on new rows."),
            say("Nothing here says how well it predicts. Check that before using it to predict."),
        )
    grounds = sentences(_simple_guess(found.model), check.describe())
    if target.classes and "weights" in found.options:
        grounds = sentences(grounds, say("These counts are weighted."))
    # The loss decides, but the reader sees the average miss or the right answers.
    key = "accuracy" if target.classes else "mae"
    gain = check.cut("loss")
    shown = check.cut(key) if check.score(key) and not check.has_rare_class else gain
    if found.verdict.code == "unstable":
        if check.test_is_worse:
            grounds = sentences(grounds, say("It did worse on these than in its other checks."))
        return Judgement("red", say("Do not rely on it yet: it did badly on some rows."), grounds)
    if why_unranked(found):
        if max(gain, shown) >= _LITTLE:
            return Judgement(
                "orange", say("It beat a simple guess, but that could be luck."), grounds
            )
        return Judgement("red", say("It is not clearly better than a simple guess."), grounds)
    if any(note.code == "leak" for note in found.notes):
        return Judgement("orange", say("It may be too good to be true."), grounds)
    if shown <= 0 and target.classes:
        why = say("Its gain is in the chances that it gives, not in more right answers.")
        grounds = sentences(grounds, why)
    elif shown <= 0:
        grounds = sentences(grounds, say("Its gain is in the largest misses, not the average."))
    if gain < _LITTLE or shown <= 0:
        return Judgement("orange", say("It is only a little better than a simple guess."), grounds)
    if found.verdict.code == "unknown":
        return Judgement(
            "orange", say("It beats a simple guess, but by how much is not certain."), grounds
        )
    if gain >= _FAR and shown >= _FAR_IN_FIGURES:
        return Judgement("green", say("It predicts far better than a simple guess."), grounds)
    return Judgement("green", say("It predicts clearly better than a simple guess."), grounds)


def _simple_guess(model: ModelData) -> str:
    target, words = model.target, TargetWords(model)
    if words.offsets and not target.transform:
        return say("A simple guess goes by {offsets} alone.", offsets=listed(words.offsets))
    if target.classes:
        return say("A simple guess knows only how common each answer is.")
    if target.quantile:
        return say("A simple guess gives every row the same value.")
    if model.exposure or words.is_share:
        return say("A simple guess gives every row the overall rate.")
    return say("A simple guess gives every row the average.")
