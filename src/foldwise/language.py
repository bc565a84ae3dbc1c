"""Choosing the reader's language for the length of one call."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from foldwise.errors import InputError
from foldwise.messages import CATALOGUE, LANGUAGES, VARIABLE, catalogue_of
from foldwise.notes import series


@contextmanager
def speaking(code: str | None, option: str = "--language") -> Iterator[None]:
    """None keeps the language of an enclosing call, or else that of the environment."""
    if code is not None:
        _check(option, code)
    elif CATALOGUE.get() is None:
        _check(VARIABLE, os.environ.get(VARIABLE) or "en")
    token = CATALOGUE.set(CATALOGUE.get() if code is None else catalogue_of(code))
    try:
        yield
    finally:
        CATALOGUE.reset(token)


def _check(option: str, code: object) -> None:
    if code not in LANGUAGES:
        words = series(LANGUAGES, "or")
        raise InputError.saying(
            "{option} must be {words}; got {value!r}.", option=option, words=words, value=code
        )
