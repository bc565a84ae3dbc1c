"""The failures that a user is meant to read."""

import importlib
from types import ModuleType
from typing import Any, Self

from foldwise.messages import Message, say


class FoldwiseError(Exception):
    """The message names the cause and says what to do."""

    exit_status = 1

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message  # with the command's flags, even once `args` has Python's keywords

    @classmethod
    def saying(cls, template: str, /, **values: Any) -> Self:
        """With the message that `say` makes of these."""
        return cls(say(template, **values))


class InputError(FoldwiseError, ValueError):
    """The data or the options must be mended."""

    exit_status = 2


class ConvergenceError(FoldwiseError, RuntimeError):
    """The fit did not reach an optimum, or has none.

    Where gradient descent failed, `history` holds the costs and coefficients of one model on all
    rows, as a result's does, and `history_of` says which model that is. Its coefficients
    compare each of `history_classes` with the first.
    """

    exit_status = 3
    history: Any = None
    history_of = ""
    history_classes: tuple[str, ...] = ()


class MissingExtraError(InputError, ImportError):
    """An optional dependency is not installed."""


# The commonest of those that the system and the JSON reader give, in English alone.
_REASONS = (
    say("No such file or directory"),
    say("Permission denied"),
    say("Operation not permitted"),
    say("Is a directory"),
    say("Not a directory"),
    say("File exists"),
    say("File name too long"),
    say("File too large"),
    say("No space left on device"),
    say("Disk quota exceeded"),
    say("Read-only file system"),
    say("Input/output error"),
    say("Input data was truncated"),
)


def reason_of(error: Exception) -> str:
    """Another library's words for a failure, as a message where there is one."""
    if error.args and isinstance(error.args[0], Message):
        return error.args[0]
    reason = getattr(error, "strerror", None) or str(error)
    return next((own for own in _REASONS if own == reason), reason)


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError.saying(
            "This needs foldwise's '{extra}' extra. In foldwise's source folder, run pip "
            'install ".[{extra}]" or uv sync --extra {extra}.',
            extra=extra,
        ) from error
