"""The coil's shading that all stacks share, which no comparison between them can reveal."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from reconstruction.physics.filters import blur, resample
from reconstruction.physics.grid import Grid
from reconstruction.resolve.super_resolve import Fit
from reconstruction.slices import Slices
from reconstruction.unet import convolution

SIDE = 24
FIELD_RADII = 2.7


class ShadingNetwork(nn.Module):
    """It gives three numbers, a slope in the logarithm of brightness, so it can neither draw nor hide a lesion."""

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
        self.head = nn.Linear(4 * width, 3)

    def forward(self, views: Tensor) -> Tensor:
        """The slope along each axis, for each radius, from a batch of `view_of`."""
        return 0.1 * self.head(self.body(views))

    def correction(self, fit: Fit, slices: Slices) -> Tensor:
        """The factor that evens each voxel out. The fit must stand in the fetus's axes."""
        brain = resample(fit.region.brain, fit.region.grid, fit.grid)
        slope_per_mm = self(view_of(fit.volume, brain, fit.grid, slices.radius_mm)[None])[0] / slices.radius_mm
        return shaded(fit.volume.new_ones(1), fit.grid, -slope_per_mm)


def view_of(volume: Tensor, brain: Tensor, grid: Grid, radius_mm: float) -> Tensor:
    """(2, SIDE, SIDE, SIDE): the brain about its mean, and its outline, scaled by its size."""
    voxel_mm = FIELD_RADII * radius_mm / SIDE
    start_mm = -voxel_mm * (SIDE - 1) / 2
    coarse = Grid((SIDE,) * 3, voxel_mm, (start_mm,) * 3)
    smooth = blur(torch.stack([volume * brain, brain]), [0.3 * voxel_mm / grid.voxel_mm] * 3)
    inside, outline = (resample(layer, grid, coarse) for layer in smooth)
    return torch.stack([4 * (inside * outline.sum() / inside.sum().clamp(min=1e-6) - outline), outline])


def shaded(volume: Tensor, grid: Grid, slope_per_mm: Tensor) -> Tensor:
    for axis, (start_mm, side) in enumerate(zip(grid.origin_mm, grid.shape, strict=True)):
        at_mm = volume.new_tensor(start_mm + grid.voxel_mm * np.arange(side))
        volume = volume * torch.exp(slope_per_mm[axis] * at_mm).view(-1, *[1] * (2 - axis))
    return volume
