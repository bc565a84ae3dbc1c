"""What is said about a model, as plain text. The screen, the report and the exports lay it out."""
