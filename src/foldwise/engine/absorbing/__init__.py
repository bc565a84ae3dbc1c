"""Fixed effects, which are taken out of every column and never become terms."""
