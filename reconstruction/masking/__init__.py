"""Finding the brain in stacks of the whole womb."""
