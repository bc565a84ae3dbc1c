"""Fitting a sum of terms, with their smoothness, wherever the rows live. Start at `fit.py`."""
