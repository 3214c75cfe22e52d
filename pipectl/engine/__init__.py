"""Where the layers meet: open, check, attempt, record."""
