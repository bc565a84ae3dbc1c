"""From a formula to a model's terms, and the shared columns behind them."""
