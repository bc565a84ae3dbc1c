"""`--language`, which every command takes."""

import functools
import inspect
from collections.abc import Callable, Sequence
from itertools import pairwise, takewhile
from typing import Annotated, Any

from foldwise.cli.common import option
from foldwise.language import speaking
from foldwise.messages import say

_HELP = say("en or ko (Korean); FOLDWISE_LANGUAGE or en by default.")
Language = Annotated[str | None, option("CODE", _HELP)]


def takes_language(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(language: str | None = None, **given: Any) -> None:
        with speaking(language):
            command(**given)

    kind, signature = inspect.Parameter.KEYWORD_ONLY, inspect.signature(command)
    own = inspect.Parameter("language", kind, default=None, annotation=Language)
    vars(run)["__signature__"] = signature.replace(parameters=[*signature.parameters.values(), own])
    run.__annotations__ = command.__annotations__ | {"language": Language}
    return run


def asked_language(arguments: Sequence[str]) -> str | None:
    """Read ahead of Typer, as its help and its errors come before any option has a value."""
    words: list[str] = []
    for word in takewhile("--".__ne__, arguments):
        words += word.split("=", 1) if word.startswith("--language=") else [word]
    return dict(pairwise(words)).get("--language")
