"""What a user may choose about a reconstruction."""

from dataclasses import dataclass
from typing import Literal, get_args

from reconstruction.errors import InputError

PoseModel = Literal["svrmamba", "svort", "none"]
VOXELS_MM = (0.5, 1.5)


@dataclass(frozen=True)
class Settings:
    pose_model: PoseModel = "svrmamba"
    """With `none`, registration starts from the scanner's geometry, and the fetus's axes stay unknown."""
    refine: bool = True
    """Whether the proposed poses are registered to the acquired pixels."""
    interpolate: bool = True
    """Whether the U-Net completes the volume."""
    voxel_mm: float = 0.8
    """Of the output, from 0.5 to 1.5. The volume is solved at 0.8 mm, which is as fine as thick slices allow."""

    def __post_init__(self) -> None:
        if self.pose_model not in get_args(PoseModel):
            raise SettingError(f"the pose model must be one of {', '.join(get_args(PoseModel))}")
        if not VOXELS_MM[0] <= self.voxel_mm <= VOXELS_MM[1]:
            raise SettingError(f"the voxel size must lie between {VOXELS_MM[0]} and {VOXELS_MM[1]} mm")


class SettingError(InputError, ValueError):
    """A `ValueError` too, so that the configuration's validator names its line."""
