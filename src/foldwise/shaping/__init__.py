"""Learning curves, pairs and a penalty for each column. Start at `contest.py`."""
