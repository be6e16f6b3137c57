"""The 3D U-Net that fills holes, removes noise and undoes the remaining blur, held to the acquired pixels."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from reconstruction.physics.filters import blur
from reconstruction.resolve.solver import solve
from reconstruction.resolve.super_resolve import Fit
from reconstruction.unet import UNet

HOLD_SMOOTHNESS = 1.0
HOLD_STIFFNESS = 0.1
HOLD_ITERATIONS = 3
"""What the network's volume fails to explain is put back, smoothed enough to leave out noise but not a lesion."""


class Interpolator(nn.Module):
    def __init__(self, widths: Sequence[int] = (32, 48, 64)) -> None:
        super().__init__()
        self.design = {"widths": widths}
        self.unet = UNet(3, 4, widths)
        nn.init.zeros_(self.unet.head.weight)

    def forward(self, evidence: Tensor) -> Tensor:
        """(batch, x, y, z) from a batch of `evidence_of`."""
        centred = torch.cat([2 * evidence[:, :1] - 1.5, evidence[:, 1:]], dim=1)
        return smoothed(evidence[:, 0]) + 0.2 * self.unet(centred)[:, 0]

    def complete(self, fit: Fit) -> Tensor:
        volume = self(evidence_of(fit)[None])[0]
        unexplained = fit.data.values - fit.operator.forward(blur(volume, [fit.blur_mm / fit.grid.voxel_mm] * 3))
        nothing = torch.zeros_like(volume)
        return volume + solve(
            fit.operator,
            unexplained,
            fit.data.weights,
            fit.density,
            nothing,
            HOLD_SMOOTHNESS,
            HOLD_ITERATIONS,
            HOLD_STIFFNESS,
        )


def smoothed(volume: Tensor) -> Tensor:
    """The least-squares volume without its finest noise: the network's starting point, and the result without it."""
    return blur(volume, [0.45] * 3)


def evidence_of(fit: Fit) -> Tensor:
    """(4, x, y, z): the volume, how noisy each voxel is, and the blur along and across the slices."""
    noise = 8 * fit.data.noise / (fit.density + 0.05).sqrt()
    one = torch.ones_like(noise)
    return torch.stack(
        [fit.volume, noise.log1p() - 0.5, one * 3 * (fit.blur_mm - 0.55), one * (fit.thickness_mm - 3.5) / 3]
    )
