"""What the search did without: the columns that it left out, and what more effects would buy."""

from collections.abc import Iterator

from foldwise.columns.derived.computing import calendar_sources
from foldwise.formatting import number
from foldwise.messages import joined, say
from foldwise.model.schema import ModelData
from foldwise.notes import listed
from foldwise.views.target_words import TargetWords

_MOST_FURTHER = 5
FURTHER_TITLE = say("What more effects would buy")
FURTHER_MEANING = say(
    "Each fold chose its own effects, which may differ from those named. To keep more, fit with "
    "--max-effects."
)


def describe_left_out(model: ModelData, most: int) -> Iterator[str]:
    """A sentence for each reason, which names at `most` so many columns."""
    dated = calendar_sources(model.derived)
    left_out = [own for own in model.left_out if own.column not in dated]
    if trends := [own.column for own in model.left_out if own.column in dated]:
        yield say(
            "The calendar of {columns} is used without a trend.", columns=listed(trends, most)
        )
    if told := [own for own in left_out if own.reason == "told"]:
        names = [
            say("'{column}' (by '{other}')", column=own.column, other=own.told_by) for own in told
        ]
        shown = joined(names[:most], ", ")
        if names[most:]:
            shown = say("{names} and {more:,} more", names=shown, more=len(names) - most)
        yield say("Left out, as told by another column: {columns}.", columns=shown)
    if small := [own.column for own in left_out if own.reason == "small"]:
        yield say("Left out, as helping too little: {columns}.", columns=listed(small, most))
    if useless := [own.column for own in left_out if own.reason == "useless"]:
        yield say(
            "Left out, as adding nothing clear to the rest: {columns}.",
            columns=listed(useless, most),
        )


def further_rows(model: ModelData) -> list[list[str]]:
    """A header, the model as it is, and a row for each effect that would join next; or nothing."""
    scores, kept, words = model.shape_scores, len(model.importance), TargetWords(model)
    if scores is None or not (kept and scores.further and scores.sizes[kept:]):
        return []
    losses = words.shown_loss(scores.sizes[kept - 1 :]).tolist()
    names = [say("this model"), *("+ " + " × ".join(own) for own in scores.further[:_MOST_FURTHER])]
    header = ["", say("effects"), say("validation {loss}", loss=words.loss_in_full), say("change")]
    return [header] + [
        [name, str(kept + more), number(loss), f"{loss / (losses[0] or 1) - 1:+z.1%}" * bool(more)]
        for more, (name, loss) in enumerate(zip(names, losses, strict=False))
    ]
