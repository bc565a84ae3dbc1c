"""Columns of numbers, handled many at a time so that a wide table costs few calls."""
