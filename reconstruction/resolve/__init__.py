"""From placed slices to one sharp volume."""
