"""Small linear algebra, distributions and array helpers. Nothing here knows of tables or files."""
