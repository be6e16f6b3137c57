"""The acquisition operator: each pixel is the volume averaged along its slice's normal."""

from __future__ import annotations

import math
from types import ModuleType

import torch
from torch import Tensor

from reconstruction.physics import kernels_numba, kernels_torch, rigid
from reconstruction.physics.filters import FWHM_PER_SIGMA
from reconstruction.physics.grid import Grid
from reconstruction.physics.pixels import Pixels

IN_PLANE_FWHM_PIXELS = 1.2
"""The blur within a slice, which the operator leaves to a filter on the images or the volume."""
REACH_SIGMAS = 2.0
"""The outermost taps stand this far out; beyond lies under 5% of a Gaussian."""
TAP_SPACING_VOXELS = 1.5
"""Wider apart than this, trilinear taps would leave voxels between them unseen."""


def gaussian_taps(thickness_mm: float, voxel_mm: float) -> Tensor:
    """Weights, summing to one, of as few evenly spaced taps as cover a slice on such a grid."""
    side = math.ceil(REACH_SIGMAS * thickness_mm / FWHM_PER_SIGMA / (TAP_SPACING_VOXELS * voxel_mm) - 0.5)
    return torch.softmax(-0.5 * (REACH_SIGMAS * torch.arange(-side, side + 1) / max(side, 1)) ** 2, dim=0)


class SliceOperator:
    """Linear in the volume. `taps` is the profile's shape; its variance is a Gaussian's of the slice's thickness."""

    def __init__(self, pixels: Pixels, volume_from_slice: Tensor, grid: Grid, taps: Tensor) -> None:
        self.pixels, self.grid, self._taps = pixels, grid, taps.to(volume_from_slice)
        self._frames = _frames(volume_from_slice, pixels.thickness_mm, grid, self._taps)

    def forward(self, volume: Tensor) -> Tensor:
        return _kernels(volume, self._frames).forward(volume, self.pixels, self._frames, self._taps)

    def adjoint(self, values: Tensor) -> Tensor:
        return _kernels(values, self._frames).adjoint(values, self.grid.shape, self.pixels, self._frames, self._taps)


def pose_moments(
    volumes: Tensor,
    grid: Grid,
    pixels: Pixels,
    values: Tensor,
    weights: Tensor,
    trials: Tensor,
    volume_from_slice: Tensor,
    taps: Tensor,
) -> Tensor:
    """The normal equations, (trials, 11, 11), of each trial: a row (slice, volume) of `trials` at its pose.

    They are weighted sums of products of eleven columns: the prediction's derivatives by `rigid.nudge`'s six
    parameters; the prediction times 1, x and y; a constant; and the acquired value.
    """
    taps = taps.to(volumes)
    frames = _frames(volume_from_slice, pixels.thickness_mm[trials[:, 0]], grid, taps)
    sums = _kernels(volumes, frames).moments(volumes, pixels, values, weights, trials, frames, taps)
    # The kernels differentiate in voxels, and turn each slice about its own origin.
    change = torch.diag(sums.new_tensor([1.0] * 3 + [1 / grid.voxel_mm] * 3 + [1.0] * 5)).repeat(len(sums), 1, 1)
    change[:, :3, 3:6] = rigid.cross_matrix(volume_from_slice[:, :3, 3]) / grid.voxel_mm
    return change @ sums @ change.mT


def _frames(volume_from_slice: Tensor, thickness_mm: Tensor, grid: Grid, taps: Tensor) -> Tensor:
    along = torch.arange(len(taps), device=taps.device) - (len(taps) - 1) / 2
    tap_mm = thickness_mm / FWHM_PER_SIGMA / (taps @ along**2).sqrt().clamp(min=0.1)
    x, y, normal, origin = volume_from_slice[:, :3].unbind(-1)
    return (
        torch.stack([x, y, normal * tap_mm[:, None], origin - origin.new_tensor(grid.origin_mm)], dim=1) / grid.voxel_mm
    )


def _kernels(*tensors: Tensor) -> ModuleType:
    plain = all(t.is_cpu and t.dtype == torch.float32 and not t.requires_grad for t in tensors)
    return kernels_numba if plain else kernels_torch
