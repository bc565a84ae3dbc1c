"""Columns that a formula computes from others, such as `I(mass / height^2)`."""
