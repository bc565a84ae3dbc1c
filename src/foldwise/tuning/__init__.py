"""Choosing among candidates by cross-validation."""
