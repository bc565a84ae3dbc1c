"""The kinds of term that an additive model sums. Start at `term.py`."""
