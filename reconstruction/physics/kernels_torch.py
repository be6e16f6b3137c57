"""The slice operator in plain torch: for any device, differentiable, and the reference for the Numba form.

A frame is four rows in voxels: a millimetre along the slice's x and y, one tap along its normal, and its origin.
A tap outside the grid reads zero.
"""

from __future__ import annotations

import torch
from torch import Tensor

from reconstruction.physics.filters import interpolate
from reconstruction.physics.pixels import Pixels


def forward(volume: Tensor, pixels: Pixels, frames: Tensor, taps: Tensor) -> Tensor:
    return _sample(volume[None], _tap_voxels(pixels.xy_mm, pixels.spread(frames), len(taps))) @ taps


def adjoint(values: Tensor, shape: tuple[int, int, int], pixels: Pixels, frames: Tensor, taps: Tensor) -> Tensor:
    with torch.enable_grad():
        volume = values.new_zeros(shape, requires_grad=True)
        return torch.autograd.grad(forward(volume, pixels, frames, taps), volume, values)[0]


def moments(
    volumes: Tensor, pixels: Pixels, values: Tensor, weights: Tensor, trials: Tensor, frames: Tensor, taps: Tensor
) -> Tensor:
    """See `operator.pose_moments`."""
    counts = pixels.counts[trials[:, 0]]
    trial = torch.repeat_interleave(counts)
    pixel = (
        torch.arange(len(trial), device=trial.device) + (pixels.starts[trials[:, 0]] - counts.cumsum(0) + counts)[trial]
    )
    xy_mm, frame = pixels.xy_mm[pixel], frames[trial]
    with torch.enable_grad():
        voxels = _tap_voxels(xy_mm, frame, len(taps)).requires_grad_()
        predicted = _sample(volumes, voxels, trials[trial, 1:]) @ taps
        slopes = torch.autograd.grad(predicted.sum(), voxels)[0]
    turning, predicted = torch.linalg.cross(voxels.detach() - frame[:, 3:], slopes).sum(1), predicted.detach()[:, None]
    columns = [turning, slopes.sum(1), predicted, predicted * xy_mm, torch.ones_like(predicted)]
    rows = torch.cat([*columns, values[pixel, None]], dim=1).double()
    return torch.segment_reduce(weights[pixel, None, None] * rows[:, :, None] * rows[:, None], "sum", lengths=counts)


def _tap_voxels(xy_mm: Tensor, frames: Tensor, count: int) -> Tensor:
    along = torch.arange(count, device=xy_mm.device) - (count - 1) / 2
    return xy_mm[:, None] @ frames[:, :2] + along[:, None] * frames[:, 2:3] + frames[:, 3:]


def _sample(volumes: Tensor, voxels: Tensor, which: Tensor | int = 0) -> Tensor:
    """The volumes are laid end to end, so that one call reads them all."""
    inside = ((voxels >= 0) & (voxels < voxels.new_tensor(volumes.shape[1:]) - 1)).all(-1)
    x, y, z = voxels.unbind(-1)
    return interpolate(volumes.flatten(0, 1)[None], torch.stack([x + which * volumes.shape[1], y, z], -1))[0] * inside
