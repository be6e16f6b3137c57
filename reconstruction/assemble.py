"""From the engine's tensors to the plain arrays of a result."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from reconstruction.orientation import group_by_orientation
from reconstruction.physics import rigid
from reconstruction.physics.grid import Grid
from reconstruction.pose.axes import Framed
from reconstruction.resolve.super_resolve import Fit
from reconstruction.result import PlacedStack, Volume
from reconstruction.slices import Slices
from reconstruction.stack import Stack
from reconstruction.stack_quality import judge_stacks


def as_volumes(layers: Sequence[Tensor], fit: Fit, framed: Framed, voxel_mm: float) -> list[Volume]:
    """Blanked beyond the brain's rim, and at the voxel size that was asked for."""
    window, origin_mm = fit.region.window(fit.grid), framed.centre_mm.cpu().numpy() + fit.grid.origin_mm
    shown = _resized(torch.stack(list(layers)) * window, fit.grid, voxel_mm).clamp_(min=0)
    return [Volume(voxels, voxel_mm, origin_mm, framed.axes) for voxels in shown.cpu().numpy()]


def as_placed(stacks: Sequence[Stack], slices: Slices, fit: Fit, framed: Framed) -> tuple[PlacedStack, ...]:
    volume_from_scanner = fit.volume_from_slice @ rigid.invert(slices.scanner_from_slice)
    votes = (fit.data.slice_weights + 1e-3) * slices.areas_mm2
    moves = volume_from_scanner @ rigid.consensus(rigid.invert(volume_from_scanner), votes[None])
    turns, shifts = rigid.angle(moves[:, :3, :3]).rad2deg(), moves[:, :3, 3].norm(dim=1)
    volume_from_scanner[:, :3, 3] += framed.centre_mm
    by_stack = zip(
        *(values.cpu().split(slices.counts) for values in (fit.data.slice_weights, volume_from_scanner, turns, shifts)),
        strict=True,
    )
    parts = zip(stacks, group_by_orientation(stacks), slices.crops, by_stack, judge_stacks(slices, fit), strict=True)
    return tuple(
        PlacedStack(stack, group, crop.indices, weights.numpy(), poses.numpy(), turn.numpy(), shift.numpy(), *judged)
        for stack, group, crop, (weights, poses, turn, shift), judged in parts
    )


def _resized(volumes: Tensor, grid: Grid, voxel_mm: float) -> Tensor:
    """By cubic splines, one axis at a time, from the same first voxel."""
    for side in grid.shape if voxel_mm != grid.voxel_mm else ():
        at = np.arange(0, side - 1, voxel_mm / grid.voxel_mm)[None]
        shares = np.stack([ndimage.map_coordinates(unit, at, order=3) for unit in np.eye(side)])
        volumes = torch.tensordot(volumes, volumes.new_tensor(shares), dims=([1], [0]))
    return volumes
