"""Step 1: choosing the penalty, then any shapes, then the link."""
