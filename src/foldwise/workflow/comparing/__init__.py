"""Comparing two fits on the rows that both held out."""
