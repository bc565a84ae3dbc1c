"""Where bytes and parsed rows wait."""
