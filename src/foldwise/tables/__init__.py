"""Reading tables, and turning their rows into a design and into splits."""
