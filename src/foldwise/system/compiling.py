"""How loops are compiled. Importing this loads Numba, which takes a good part of a second."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

F = TypeVar("F", bound=Callable[..., Any])


class _MendedCache(FunctionCache):  # type: ignore[misc]
    """A crash or a full disk can leave Numba's files empty or cut short, and Numba then raises."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # damaged bytes can raise nearly anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # the loop is compiled, and the cache only saves time
            super().save_overload(sig, data)


def compiled(function: F) -> F:
    loop = numba.njit(nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")(function)
    with suppress(RuntimeError):  # neither the install nor the user's cache folder can be written
        loop._cache = _MendedCache(function)  # as cache=True does, which takes no other class
    return cast("F", loop)
