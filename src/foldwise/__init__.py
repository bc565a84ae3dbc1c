"""From a table to a validated linear or logistic regression, in one call."""
