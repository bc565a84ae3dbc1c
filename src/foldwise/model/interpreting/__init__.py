"""What a saved model says of whole columns, beyond its single coefficients."""
