"""Where the volume rests on measurements, and where it was filled in."""

from __future__ import annotations

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from reconstruction.physics.filters import blur, grow, resample
from reconstruction.physics.operator import SliceOperator, gaussian_taps
from reconstruction.resolve.region import FITTED_MM, Region
from reconstruction.resolve.super_resolve import Fit
from reconstruction.samples import Samples
from reconstruction.slices import Slices

ENOUGH = 0.5
"""With this share of one whole stack, a direction counts in full."""


def views(slices: Slices, samples: Samples, fit: Fit) -> Tensor:
    """(3, x, y, z) on the region's grid: how many stacks' worth of believed slices cross each voxel from each of three
    independent directions, fewest first."""
    grid, pixels, poses = fit.region.grid, samples.pixels, fit.volume_from_slice
    operator = SliceOperator(pixels, poses, grid, gaussian_taps(fit.thickness_mm, grid.voxel_mm))
    # Each pixel stands for its own volume, so a voxel that one whole stack crosses scores one along that normal.
    sizes = [crop.pixel_mm[0] * crop.pixel_mm[1] * crop.spacing_mm / grid.voxel_mm**3 for crop in samples.crops]
    weights, normals = fit.data.slice_weights * poses.new_tensor(sizes)[slices.stacks], poses[:, :3, 2]
    pairs = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))
    sums = [operator.adjoint(pixels.spread(weights * normals[:, i] * normals[:, j])) for i, j in pairs]
    near = fit.region.grown(FITTED_MM) > 0
    counts = sums[0].new_zeros(3, *grid.shape)
    counts[:, near] = _eigenvalues(*blur(torch.stack(sums), [1.5] * 3)[:, near])
    return counts


def cut_share(region: Region) -> float:
    """The largest part of the brain's surface beyond which no stack reaches. The brain may well go on there."""
    shell = grow(region.brain, [1.5] * 3) & (region.brain == 0)
    patches, _ = ndimage.label((shell & (region.fields < 0.5)).cpu().numpy(), np.ones((3, 3, 3)))
    return float(np.bincount(patches[patches > 0], minlength=1).max() / int(shell.sum()))


def support_map(slices: Slices, views: Tensor, fit: Fit) -> Tensor:
    """On the fit's grid: a third for each direction, times the share of a voxel's own pixels that are there."""
    directions = resample((views / ENOUGH).clamp(0, 1).mean(0), fit.region.grid, fit.grid)
    pixel_mm3 = max(max(crop.pixel_mm[0] * crop.pixel_mm[1], 0.5) * crop.spacing_mm for crop in slices.crops)
    one_stack = fit.grid.voxel_mm**3 / pixel_mm3
    return directions * (blur(fit.density, [0.8] * 3) / (ENOUGH * one_stack)).clamp(max=1)


def _eigenvalues(xx: Tensor, yy: Tensor, zz: Tensor, xy: Tensor, xz: Tensor, yz: Tensor) -> Tensor:
    """Of symmetric matrices, ascending, in closed form: `torch.linalg.eigvalsh` takes them one at a time."""
    mean = (xx + yy + zz) / 3
    xx, yy, zz = xx - mean, yy - mean, zz - mean
    spread = ((xx**2 + yy**2 + zz**2 + 2 * (xy**2 + xz**2 + yz**2)) / 6).sqrt() + 1e-6
    determinant = xx * yy * zz + 2 * xy * xz * yz - xx * yz**2 - yy * xz**2 - zz * xy**2
    angle = (determinant / (2 * spread**3)).clamp(-1, 1).acos() / 3
    return mean + 2 * spread * torch.cos(angle + mean.new_tensor([[1], [2], [0]]) * 2 * torch.pi / 3)
