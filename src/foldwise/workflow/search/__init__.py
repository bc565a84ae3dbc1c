"""The search over additive models. Start at `additive_steps.py`."""
