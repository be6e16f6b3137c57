"""From the engine's tensors to the plain arrays of a result."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from reconstruction.assess.stack_quality import judge_stacks
from reconstruction.orientation import group_by_orientation
from reconstruction.physics import rigid
from reconstruction.physics.grid import Grid
from reconstruction.pose.axes import Framed
from reconstruction.resolve.super_resolve import Fit
from reconstruction.result import PlacedStack, Volume
from reconstruction.slices import Slices
from reconstruction.stack import Stack


def as_volume(voxels: Tensor, grid: Grid, framed: Framed, voxel_mm: float) -> Volume:
    shown = _resized(voxels, grid, voxel_mm).clamp(min=0).cpu().numpy()
    return Volume(shown, voxel_mm, framed.centre_mm.cpu().numpy() + grid.origin_mm, framed.axes)


def as_placed(
    stacks: Sequence[Stack], slices: Slices, fit: Fit, framed: Framed, real: Tensor
) -> tuple[PlacedStack, ...]:
    """Only the slices that are `real`, and so hold brain, are listed."""
    volume_from_scanner = fit.volume_from_slice @ rigid.invert(slices.scanner_from_slice)
    votes = (fit.data.slice_weights + 1e-3) * slices.areas_mm2
    moves = volume_from_scanner @ rigid.consensus(rigid.invert(volume_from_scanner), votes[None])
    turns, shifts = rigid.angle(moves[:, :3, :3]).rad2deg(), moves[:, :3, 3].norm(dim=1)
    volume_from_scanner[:, :3, 3] += framed.centre_mm
    indices = np.concatenate([crop.indices for crop in slices.crops])
    weights, poses, turns_degrees, shifts_mm, owners = (
        values.cpu().numpy()
        for values in (fit.data.slice_weights, volume_from_scanner, turns, shifts, slices.stacks.where(real, -1))
    )
    parts = zip(stacks, group_by_orientation(stacks), judge_stacks(slices, fit, real), strict=True)
    return tuple(
        PlacedStack(stack, group, indices[own], weights[own], poses[own], turns_degrees[own], shifts_mm[own], *judged)
        for number, (stack, group, judged) in enumerate(parts)
        if (own := owners == number).any()
    )


def _resized(volume: Tensor, grid: Grid, voxel_mm: float) -> Tensor:
    """By cubic splines, one axis at a time, from the same first voxel."""
    for side in grid.shape if voxel_mm != grid.voxel_mm else ():
        at = np.arange(0, side - 1, voxel_mm / grid.voxel_mm)[None]
        shares = np.stack([ndimage.map_coordinates(unit, at, order=3) for unit in np.eye(side)])
        volume = torch.tensordot(volume, volume.new_tensor(shares), dims=([0], [0]))
    return volume
