"""Minimisers. They see the data only through summaries."""
