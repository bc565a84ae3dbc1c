"""Whether a solve's passes are worth loading Numba for.

The choice rests on the size of the problem, never on what the process did before, so a fit repeats
to the last bit. Either way the answer meets the same tolerance.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Compiled loops save about a nanosecond on each margin, and loading takes about 0.4 seconds.
_REPAYS_LOADING, _WORTH_HAVING = 4e8, 1e7

_fits_repeat = ContextVar("fits_repeat", default=False)


@contextmanager
def expecting_more_fits() -> Iterator[None]:
    """For estimators, which pipelines and searches fit many times in one process."""
    token = _fits_repeat.set(True)
    try:
        yield
    finally:
        _fits_repeat.reset(token)


def worth_compiling(margins: float, *, loaded_anyway: bool) -> bool:
    """`margins` is how many the solve is expected to compute, over all its passes."""
    return margins >= (_WORTH_HAVING if loaded_anyway or _fits_repeat.get() else _REPAYS_LOADING)
