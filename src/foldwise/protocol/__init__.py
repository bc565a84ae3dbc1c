"""The four steps."""
