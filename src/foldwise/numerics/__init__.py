"""Losses, penalties and small linear algebra. Nothing here knows of rows or files."""
