"""Blocks of rows, and how tables and matrices become them."""
