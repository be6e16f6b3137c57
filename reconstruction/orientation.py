"""Groups stacks by the direction of their slices."""

from collections.abc import Sequence

import numpy as np

from reconstruction.stack import Stack

SAME_DEGREES = 35.0
"""Stacks are planned by eye on a moving fetus, so repeats of one plane differ widely; other planes are near 90."""


def group_by_orientation(stacks: Sequence[Stack]) -> list[int]:
    """A group number for each stack, from the angles between normals alone."""
    normals: list[np.ndarray] = []
    groups = []
    for stack in stacks:
        cosines = [abs(stack.normal @ normal) for normal in normals]
        if max(cosines, default=0) < np.cos(np.radians(SAME_DEGREES)):
            normals.append(stack.normal)
            cosines.append(1)
        groups.append(int(np.argmax(cosines)))
    return groups
