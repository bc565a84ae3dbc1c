"""The failures that a user is meant to read."""

import importlib
from types import ModuleType


class FoldwiseError(Exception):
    """The message names the cause and says what to do."""

    exit_status = 1
    with_flags = ""  # the command's wording, once the message has been put into keywords


class InputError(FoldwiseError, ValueError):
    """The data or the options must be mended."""

    exit_status = 2


class ConvergenceError(FoldwiseError, RuntimeError):
    """The fit did not reach an optimum, or has none."""

    exit_status = 3


class MissingExtraError(InputError, ImportError):
    """An optional dependency is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs foldwise's '{extra}' extra. In foldwise's source folder, run "
            f'pip install ".[{extra}]" or uv sync --extra {extra}.'
        ) from error
