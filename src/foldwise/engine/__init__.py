"""Passes over blocks of rows, each serving every fold and candidate at once."""
