"""A small network that sees the whole brain at a glance, and tells its tilt and the coil's shading.

Shading that all stacks share is something that no comparison between them can reveal. The network gives only its
slope, so it can neither draw nor hide a lesion.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from reconstruction.physics.filters import blur, resample
from reconstruction.physics.grid import Grid
from reconstruction.unet import convolution

SIDE = 24
FIELD_RADII = 2.7


class Glance(NamedTuple):
    tilt: Tensor
    """The rotation vector, in radians, that took the brain out of the standard pose."""
    slope_per_mm: Tensor
    """Of the logarithm of brightness, along each axis."""


class Overview(nn.Module):
    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.design = {"width": width}
        self.body = nn.Sequential(
            convolution(3, 2, width, 4, stride=2),
            convolution(3, width, 2 * width, stride=2),
            convolution(3, 2 * width, 2 * width, stride=2),
            nn.Flatten(),
            nn.Linear(2 * width * (SIDE // 8) ** 3, 4 * width),
            nn.GELU(),
        )
        self.head = nn.Linear(4 * width, 6)

    def forward(self, views: Tensor) -> Tensor:
        """(batch, 2, 3): the tilt, and the slope for each radius, from a batch of `view_of`."""
        return 0.1 * self.head(self.body(views)).unflatten(1, (2, 3))

    def glance(self, volume: Tensor, brain: Tensor, grid: Grid, radius_mm: float) -> Glance:
        """The volume must stand within about 20 degrees of the standard pose. The mirror image is a second opinion."""
        view = view_of(volume, brain, grid, radius_mm)
        straight, mirrored = self(torch.stack([view, view.flip(1)]))
        tilt, slope = (straight + mirrored * view.new_tensor([[1, -1, -1], [-1, 1, 1]])) / 2
        return Glance(tilt, slope / radius_mm)


def view_of(volume: Tensor, brain: Tensor, grid: Grid, radius_mm: float) -> Tensor:
    """(2, SIDE, SIDE, SIDE): the brain about its mean, and its outline, scaled by its size."""
    voxel_mm = FIELD_RADII * radius_mm / SIDE
    start_mm = -voxel_mm * (SIDE - 1) / 2
    coarse = Grid((SIDE,) * 3, voxel_mm, (start_mm,) * 3)
    smooth = blur(torch.stack([volume * brain, brain]), [0.3 * voxel_mm / grid.voxel_mm] * 3)
    inside, outline = (resample(layer, grid, coarse) for layer in smooth)
    return torch.stack([4 * (inside * outline.sum() / inside.sum().clamp(min=1e-6) - outline), outline])


def shading(grid: Grid, slope_per_mm: Tensor) -> Tensor:
    x, y, z = (
        torch.exp(slope * slope.new_tensor(start_mm + grid.voxel_mm * np.arange(side)))
        for slope, start_mm, side in zip(slope_per_mm, grid.origin_mm, grid.shape, strict=True)
    )
    return x[:, None, None] * y[:, None] * z
