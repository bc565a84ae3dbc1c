"""What can be said of a fitted model's coefficients."""
