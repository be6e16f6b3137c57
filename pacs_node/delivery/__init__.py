"""Gets stored files to a destination of any kind."""
