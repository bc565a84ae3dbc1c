"""From a table to a validated regression that you can read, in one call."""

import importlib
from typing import TYPE_CHECKING

from foldwise.errors import ConvergenceError, FoldwiseError, InputError

if TYPE_CHECKING:
    from foldwise import export as export
    from foldwise import learn as learn
    from foldwise.api import Result, fit
    from foldwise.comparison import Comparison, compare
    from foldwise.model.model import DataWarning, Model, load

__all__ = ["Comparison", "Model", "Result", "compare", "fit", "load"]
__all__ += ["ConvergenceError", "DataWarning", "FoldwiseError", "InputError"]


def __getattr__(name: str) -> object:
    """Import on first use: loading a model needs no solver, and `--help` needs neither."""
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("foldwise")
    if name in ("export", "learn"):
        return importlib.import_module(f"foldwise.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'foldwise' has no attribute '{name}'")
    homes = {"fit": "api", "Result": "api", "compare": "comparison", "Comparison": "comparison"}
    return getattr(importlib.import_module(f"foldwise.{homes.get(name, 'model.model')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
