"""Dealing rows into folds and test rows."""
