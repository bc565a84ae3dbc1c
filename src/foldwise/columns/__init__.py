"""What each column holds, and which rows and target are used."""
