"""What a user may choose about a reconstruction."""

from dataclasses import dataclass
from typing import Literal

PoseModel = Literal["svrmamba", "none"]


@dataclass(frozen=True)
class Settings:
    pose_model: PoseModel = "svrmamba"
    """With `none`, registration starts from the scanner's geometry, and the fetus's axes stay unknown."""
    refine: bool = True
    """Whether the proposed poses are registered to the acquired pixels."""
    interpolate: bool = True
    """Whether the U-Net completes the volume."""
