"""Applying a model to new rows, with everything prepared that does not depend on them."""
