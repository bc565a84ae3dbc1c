"""Steps 1, 2 and 4 of an additive model. Start at `stated.py` or `open_model.py`."""
