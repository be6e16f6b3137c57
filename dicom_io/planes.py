"""Cuts a volume into the three standard planes, hung as radiologists expect."""

from __future__ import annotations

from typing import Literal, get_args

import numpy as np

from reconstruction.result import Volume
from reconstruction.stack import Stack

Plane = Literal["axial", "coronal", "sagittal"]
PLANES: tuple[Plane, ...] = get_args(Plane)
LEFT, POSTERIOR, INFERIOR = -np.eye(3)
HANGING = {"axial": (LEFT, POSTERIOR), "coronal": (LEFT, INFERIOR), "sagittal": (POSTERIOR, INFERIOR)}
"""Where a row runs, and where a column runs."""


def cut(volume: Volume, plane: Plane, scale: np.float32) -> Stack:
    """Voxels are only reordered and scaled, never interpolated. Slices advance along the normal."""
    across, down = HANGING[plane]
    directions = np.array([np.cross(across, down), down, across])
    reversed_axes = directions.sum(0) < 0
    pixels = np.flip(volume.voxels, tuple(np.flatnonzero(reversed_axes))).transpose(np.abs(directions).argmax(1))
    corner_mm = volume.origin_mm + volume.voxel_mm * reversed_axes * (np.array(volume.voxels.shape) - 1)
    origins_mm = corner_mm + volume.voxel_mm * np.arange(len(pixels))[:, None] * directions[0]
    return Stack(plane, pixels * scale, origins_mm, volume.voxel_mm * np.array([across, down]), volume.voxel_mm)
