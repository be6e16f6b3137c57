"""Pictures for people. They need no torch."""
