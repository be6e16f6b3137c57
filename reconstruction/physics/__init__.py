"""How a thick slice is acquired from a volume."""
