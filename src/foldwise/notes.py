"""Things that a user should know about a result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from foldwise.messages import Message, joined, say


@dataclass(frozen=True)
class Note:
    code: str
    message: str
    columns: tuple[str, ...] = ()


def listed(names: Iterable[str], most: int = 6, last: str = "and") -> Message:
    """Quote names for a message: 'a', 'b' and 'c'."""
    quoted = [
        joined(["'", name, "'"], "") if isinstance(name, Message) else f"'{name}'" for name in names
    ]
    if len(quoted) > most:
        quoted[most - 1 :] = [say("{count:,} more", count=len(quoted) - most + 1)]
    return series(quoted, last)


def series(parts: Sequence[str], last: str = "and") -> Message:
    """Noun phrases or words of the command, as they are: a, b and c."""
    if len(parts) < 2:
        return joined(parts)
    others = joined(parts[:-1], ", ")
    if last == "or":
        return say("{others} or {last}", others=others, last=parts[-1])
    return say("{others} and {last}", others=others, last=parts[-1])
