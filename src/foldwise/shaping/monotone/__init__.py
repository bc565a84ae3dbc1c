"""Holding a shaped model to rise or fall with some numbers. Start at `rises.py`."""
