"""Things that a user should know about a result."""

from collections.abc import Iterable
from dataclasses import dataclass

from foldwise.messages import Message, joined, say


@dataclass(frozen=True)
class Note:
    code: str
    message: str
    columns: tuple[str, ...] = ()


def listed(names: Iterable[str], most: int = 6, last: str = "and") -> Message:
    """Quote names for a message: 'a', 'b' and 'c'."""
    quoted = [f"'{name}'" for name in names]
    if len(quoted) > most:
        quoted[most - 1 :] = [say("{count:,} more", count=len(quoted) - most + 1)]
    if len(quoted) < 2:
        return joined(quoted)
    parts = {"others": joined(quoted[:-1], ", "), "last": quoted[-1]}
    if last == "or":
        return say("{others} or {last}", **parts)
    return say("{others} and {last}", **parts)


def counted(count: float, noun: str, plural: str = "") -> str:
    return f"1 {noun}" if count == 1 else f"{count:,.0f} {plural or noun + 's'}"
