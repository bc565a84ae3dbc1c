"""What a user should know about the columns. Nothing here changes a fit."""
