"""The fitted model: its terms, predictions, statistics and file format."""
