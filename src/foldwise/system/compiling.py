"""How loops are compiled. Importing this loads Numba, which takes a good part of a second."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    jit = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
    try:
        return cast("F", numba.njit(cache=True, **jit)(function))
    except RuntimeError:  # neither the install nor the user's cache folder can be written
        return cast("F", numba.njit(**jit)(function))
