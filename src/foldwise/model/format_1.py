"""Format 1 of the model file, and the way from it to today's.

These types are frozen: they share nothing with `schema.py`, and only `upgrade` follows its changes.
"""

from typing import Any, Literal

import msgspec

_Transform = Literal["log", "log2", "log10", "log1p", "sqrt"]


class _Closed(msgspec.Struct, forbid_unknown_fields=True):
    """A field of a later format shows that the file is damaged."""


class _Target(_Closed):
    column: str
    kind: Literal["number", "label", "boolean"]
    classes: list[str] = []
    positive: str | None = None
    threshold: float = 0.5
    transform: _Transform | None = None
    correction: float = 0.0


class _Number(_Closed, tag="number"):
    name: str
    column: str
    mean: float
    scale: float
    is_date: bool = False
    transforms: list[_Transform] = []
    knots: list[float] = []


class _Label(_Closed, tag="label"):
    name: str
    column: str
    levels: list[str | None]
    shares: list[float]
    is_boolean: bool = False


class _Factor(_Closed):
    input: int
    kind: Literal["power", "spline", "missing", "level"]
    index: int = 0
    centre: float = 0.0


class _Term(_Closed):
    name: str
    factors: list[_Factor]
    weight: list[float]
    coefficient: list[float | None]
    std_error: list[float | None]
    standardised: list[float]
    vif: float | None = None
    spread: float = 1.0


class _Inference(_Closed):
    method: Literal["classical", "hc3", "cluster", "posterior", "none"]
    explanation: str
    degrees_of_freedom: float | None = None
    residual_sd: float | None = None
    statistics: dict[str, float] = {}
    covariance_root: list[list[float]] = []


class _Model(_Closed):
    format: str
    format_version: Literal[1]
    made_by: str
    task: Literal["linear", "logistic"]
    target: _Target
    chosen: dict[Literal["alpha", "l1_ratio", "degree"], int | float]
    rows: int
    test_scores: dict[str, dict[Literal["value", "baseline", "lower", "upper"], float | None]]
    cautions: list[dict[Literal["code", "message"], str]]
    baseline: list[float]
    inputs: list[_Number | _Label]
    terms: list[_Term]
    inference: _Inference
    missing_words: list[str] = []


def upgrade(content: bytes) -> dict[str, Any]:
    """The fields of the same model in format 2, with format 1's defaults written out."""
    return {**msgspec.to_builtins(msgspec.json.decode(content, type=_Model)), "format_version": 2}
