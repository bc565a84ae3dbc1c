"""What a model review asks of a saved model: drift, and the reasons for a prediction."""
