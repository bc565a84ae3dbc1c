"""The opening of the report, in plain sentences that claim no more than the evidence shows."""
