"""The two networks that mark brain in a slice, given the slice and its two neighbours."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from reconstruction.physics.filters import blur, resize
from reconstruction.unet import UNet

PIXEL_MM = 2.0
"""A brain of 20 weeks is still over 20 pixels wide."""
SHADING_SIGMA_MM = 30.0
"""Brightness is judged against the surroundings at this scale, which cancels coil shading."""
OUTLINE_SIDE = 64
OUTLINE_REACH = 1.5
"""The outliner sees this many times the brain's length, so every brain has the same size to it."""


class BrainFinder(nn.Module):
    """Searches whole slices."""

    def __init__(self, widths: Sequence[int] = (16, 32, 56, 80)) -> None:
        super().__init__()
        self.design = {"widths": widths}
        self.unet = UNet(2, 3, widths)

    def forward(self, triplets: Tensor) -> Tensor:
        """Logits (batch, rows, columns) from (batch, 3, rows, columns) in any non-negative units."""
        sigmas = [SHADING_SIGMA_MM / PIXEL_MM] * 2
        mean = triplets.mean(1, keepdim=True)
        local = blur(mean, sigmas) / blur(torch.ones_like(mean[:1]), sigmas)
        scale = local + 0.1 * mean.mean((2, 3), keepdim=True) + 1e-6
        return self.unet(2 * torch.log1p(triplets / scale) - 1.2)[:, 0]


class BrainOutliner(nn.Module):
    """Draws the edge of the one brain whose rough place and size it is told, and says whether it is a brain at all.

    These are separate answers, so that a section which is mostly tumour is doubted but not cut off.
    """

    def __init__(self, widths: Sequence[int] = (24, 40, 64, 96)) -> None:
        super().__init__()
        self.design = {"widths": widths}
        self.unet = UNet(2, 4, widths, outputs=2)

    def forward(self, triplets: Tensor, remoteness: Tensor) -> Tensor:
        """The two answers as (batch, 2, rows, columns) of logits. The triplets are in units of the brain's mean."""
        return self.unet(torch.cat([3 * torch.log1p(triplets) - 1.8, 1.5 * (1 - remoteness[:, None].clamp(max=2))], 1))


def resized(images: Tensor, voxel_mm: np.ndarray, pixel_mm: float) -> Tensor:
    """The same field of view, in pixels of about this size."""
    rows, columns = np.ceil(voxel_mm[1:] * images.shape[1:] / pixel_mm).astype(int).tolist()
    return resize(images, rows, columns)


def with_neighbours(images: Tensor) -> Tensor:
    """(slices, 3, rows, columns); an end slice stands in for its missing neighbour."""
    padded = torch.cat([images[:1], images, images[-1:]])
    return torch.stack([padded[:-2], images, padded[2:]], dim=1)
