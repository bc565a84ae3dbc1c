"""Finding the table among the cells of a sheet or text file."""
