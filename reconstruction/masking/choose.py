"""Which stacks go into the reconstruction, and why the others do not."""

from collections.abc import Sequence

import numpy as np

from reconstruction.errors import InputError, NoBrainError
from reconstruction.orientation import group_by_orientation
from reconstruction.stack import Stack

MOST_STACKS = 48
"""Real exams have 2 to 12 of the brain."""
LEAST_SLICES = 4
LEAST_SHARE = 0.3
"""Of the brain volume that the better stacks show. With less, the stack was aimed at something else."""
SMALLER_BRAIN = "it shows a much smaller brain than the other stacks"


def check_count(stacks: int) -> None:
    if not stacks:
        raise InputError(
            "There is no usable stack. Give at least two stacks of single-shot T2 slices, in different planes."
        )
    if stacks > MOST_STACKS:
        raise InputError(f"There are {stacks} stacks, and the limit is {MOST_STACKS}. Give one exam at a time.")


def check_exam(stacks: Sequence[Stack]) -> None:
    check_count(len(stacks))
    names = [stack.name for stack in stacks]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"More than one stack is named {repeated[0]}. Give one exam at a time, without its masks.")


def reasons_to_drop(stacks: Sequence[Stack], masks: Sequence[np.ndarray]) -> dict[str, str]:
    """Raises if what remains cannot make a volume."""
    volumes = [np.count_nonzero(mask) * stack.voxel_mm.prod() for stack, mask in zip(stacks, masks, strict=True)]
    dropped = {}
    for stack, mask, volume in zip(stacks, masks, volumes, strict=True):
        if not volume or stack.pixels[mask].mean() <= 0:
            dropped[stack.name] = "the fetal brain was not found in it"
        elif mask.any((1, 2)).sum() < LEAST_SLICES or volume < LEAST_SHARE * np.percentile(
            [v for v in volumes if v], 75
        ):
            dropped[stack.name] = SMALLER_BRAIN if _is_whole(mask) else "it shows too little of the brain"
    kept = [stack for stack in stacks if stack.name not in dropped]
    if not kept:
        raise NoBrainError("No fetal brain was found in any stack. If there is one, reconstruct with masks of it.")
    if max(group_by_orientation(kept)) == 0:
        raise InputError(
            f"The brain is seen in one orientation only ({', '.join(stack.name for stack in kept)}). "
            "A volume needs stacks in at least two planes, and three for a pass."
        )
    return dropped


def _is_whole(mask: np.ndarray) -> bool:
    """Whether it dwindles before each side of the stack, as a piece that the stack cuts off does not."""
    profiles = [mask.sum(others) for others in ((1, 2), (0, 2), (0, 1))]
    tapers = all(profile[[0, -1]].max() < profile.max() / 2 for profile in profiles)
    return tapers and int(np.count_nonzero(profiles[0])) >= LEAST_SLICES
