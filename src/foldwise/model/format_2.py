"""The way from format 2 of the model file to today's."""

from typing import Any


def upgrade(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields of the same model in format 3."""
    return {**fields, "format_version": 3}
