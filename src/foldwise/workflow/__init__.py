"""The four steps. Start at `steps.py`."""
