"""Newton's method for a stack of models. Start at `loop.py`."""

from foldwise.solvers.newton.loop import newton

__all__ = ["newton"]
