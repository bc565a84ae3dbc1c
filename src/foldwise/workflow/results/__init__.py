"""From the steps' models to the saved model and the findings. Start at `gathering.py`."""
