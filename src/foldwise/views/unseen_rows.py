"""The rows that a model is judged on: the test rows, or else the folds' validation rows."""

import math
from collections.abc import Iterator

from foldwise.messages import say, say_counted, sentences
from foldwise.metrics.scores import Score
from foldwise.views.score_lines import Scores, with_interval
from foldwise.views.target_words import TargetWords
from foldwise.workflow.findings import Findings, HeldOut

FEW_TEST_ROWS = 200
# With too few groups for an interval, this share of the baseline's loss on this many rows will do.
_PLAIN_GAIN, _FEWEST_ROWS = 0.25, 30


def held_out(found: Findings) -> HeldOut | None:
    """The test rows' predictions, or else the folds'."""
    return found.test or found.validation


def held_out_count(found: Findings) -> int:
    return found.rows["test"] if found.test else validation_count(found)


def validation_count(found: Findings) -> int:
    sizes = dict(zip(found.splits.parts[:-1], found.splits.rows, strict=False))
    return sum(sizes[part] for part in found.splits.validated)


def score_tables(found: Findings) -> Iterator[tuple[str, Scores, Scores | None]]:
    """For each scale, the user's first: its name, the scores, and the folds' beside test scores."""
    held, target = held_out(found), found.model.target
    beside = found.validation if found.test else None
    if held is None:
        return
    if held.original_scores:
        yield target.column, held.original_scores, beside.original_scores if beside else None
    yield target.name if target.transform else "", held.scores, beside.scores if beside else None


def _width(score: Score | None) -> float:
    """Of its interval."""
    if score is None or score.lower is None or score.upper is None:
        return math.inf
    return score.upper - score.lower


def steadier_score(found: Findings) -> str:
    """Where few test rows make their score a matter of luck, a sentence with that of the folds."""
    tested, validated = found.rows["test"], validation_count(found)
    if not (found.test and found.validation and tested < FEW_TEST_ROWS and tested < validated):
        return ""
    model, scores = found.model, found.validation.user_scores
    key = "auc" if "auc" in model.family.score_names else TargetWords(model).headline_score
    name = TargetWords(model).scores[key]
    name = say("share of deviance explained") if key == "d2" and model.family.has_deviance else name
    if key not in scores or _width(scores[key]) > _width(found.test.user_scores.get(key)):
        return ""
    rows, score = (
        say_counted("{count:,.0f} test row", "{count:,.0f} test rows", tested),
        with_interval(key, scores[key]),
    )
    folds = say(
        "The folds hold out {validated:,} and give a steadier {name} of {score}.",
        validated=validated,
        name=name,
        score=score,
    )
    if folds_chose(found):
        folds = say(
            "The folds hold out {validated:,} and give a steadier {name} of {score}, a little kind "
            "as they also chose the model.",
            validated=validated,
            name=name,
            score=score,
        )
    return sentences(say("A score from {rows} owes much to luck.", rows=rows), folds)


def why_unranked(found: Findings) -> str:
    """Why no column may be said to matter; nothing for a model that beats its baseline."""
    parts = [part for part in (found.validation, found.test) if part is not None]
    if not parts:
        if found.model.inference.statistics.get("test_p_value", 1) < 0.05:
            return ""
        return say(
            "Nothing shows that the model beats its baseline, so its columns are not ranked."
        )
    if _beats_baseline(parts, validation_count(found) + found.rows["test"]):
        return ""
    return say(
        "On rows that it had not seen, the model is not clearly better than its baseline. What it "
        "makes of each column could be chance, so the columns are not ranked."
    )


def _beats_baseline(parts: list[HeldOut], rows: int) -> bool:
    """The folds and the test rows must both show a gain, and one of them beyond chance."""
    tables = [scores for part in parts for scores in (part.scores, part.user_scores)]
    if any("gain" not in scores or scores["gain"].value <= 0 for scores in tables):
        return False
    if ends := [end for scores in tables if (end := scores["gain"].lower) is not None]:
        # A few rows that the baseline misses by far widen the gain's interval, but not the loss's.
        losses = [scores["loss"] for scores in tables]
        return max(ends) > 0 or any(s.upper and s.upper < (s.baseline or 0) for s in losses)
    return rows >= _FEWEST_ROWS and all(
        scores["gain"].value > _PLAIN_GAIN * (scores["loss"].baseline or 0) for scores in tables
    )


def folds_chose(found: Findings) -> bool:
    """Whether the validation rows picked the model among several, which flatters its scores."""
    return len(found.cv) > 1 or found.shapes is not None


def missing_intervals(found: Findings) -> str:
    """Why no score has an interval, if none has."""
    held = held_out(found)
    if held is None or any(score.lower is not None for score in held.scores.values()):
        return ""
    if found.splits.grouped:
        return say("There are no intervals, as these scores come from too few groups.")
    if found.splits.kind == "time":
        return say("There are no intervals, as these scores come from too few periods.")
    return say("There are no intervals, as these scores come from too few independent rows.")


def held_out_rows(found: Findings) -> str:
    count = held_out_count(found)
    return (
        say_counted("{count:,.0f} test row", "{count:,.0f} test rows", count)
        if found.test
        else say_counted("{count:,.0f} validation row", "{count:,.0f} validation rows", count)
    )
