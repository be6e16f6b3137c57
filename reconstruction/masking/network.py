"""The network that marks brain in a slice, given the slice and its two neighbours."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from reconstruction.physics.filters import blur
from reconstruction.stack import Stack
from reconstruction.unet import UNet

PIXEL_MM = 2.0
"""A brain of 20 weeks is still over 20 pixels wide."""
SHADING_SIGMA_MM = 30.0
"""Brightness is judged against the surroundings at this scale, which cancels coil shading."""


class BrainFinder(nn.Module):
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
        return self.unet(2 * torch.log1p(triplets / scale) - 1.2)


def coarse_shape(stack: Stack) -> tuple[int, int]:
    """The stack's rows and columns at the network's pixel size."""
    _, rows, columns = stack.pixels.shape
    return math.ceil(rows * stack.pixel_mm[1] / PIXEL_MM), math.ceil(columns * stack.pixel_mm[0] / PIXEL_MM)


def with_neighbours(images: Tensor) -> Tensor:
    """(slices, 3, rows, columns); an end slice stands in for its missing neighbour."""
    padded = torch.cat([images[:1], images, images[-1:]])
    return torch.stack([padded[:-2], images, padded[2:]], dim=1)
