"""Rows in blocks: in memory, on disk or on a cluster."""
