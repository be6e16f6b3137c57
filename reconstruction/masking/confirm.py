"""Corrects the finder's masks by the brain that all slices together have shown."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from reconstruction.crop import Crop
from reconstruction.physics import rigid
from reconstruction.physics.filters import interpolate, resize
from reconstruction.pose.prior import motion_prior
from reconstruction.resolve.region import Region
from reconstruction.resolve.super_resolve import Fit
from reconstruction.result import REJECTED_WEIGHT
from reconstruction.slices import Slices
from reconstruction.stack import Stack

OVERLAP = 0.4
"""A rejected slice showed brain if this much of its mask lies in the brain where the head then was."""
STILL_MM = 2.5
"""If the head strayed more than this from shot to shot, nothing says where it was, and the finder is believed."""
NEAR_MM = 3.0
OTHERS_SAY = 0.6
SURE_VOTE = 0.7
"""Where a slice has no say itself, this share of the others must call a pixel brain."""


def confirm(stacks: Sequence[Stack], slices: Slices, fit: Fit) -> tuple[Tensor, dict[str, np.ndarray]]:
    """Whether each slice holds brain, and each stack's corrected mask."""
    prior = motion_prior(slices, fit.volume_from_slice, fit.data.slice_weights, 0)
    still = bool(prior.spread[3] <= STILL_MM)
    real = _holds_brain(slices, fit, prior.volume_from_slice) | (not still)
    return real, _blended(stacks, slices, fit, real, still)


def _holds_brain(slices: Slices, fit: Fit, likely_poses: Tensor) -> Tensor:
    """The outliner sometimes marks fluid or neck beyond the ends of the head."""
    inside = fit.region.seen_from(slices, likely_poses, fit.region.grown(NEAR_MM))
    overlap = torch.cat(
        [
            (resize(share, *crop.masks.shape[1:]) * crop.masks).sum((1, 2)) / crop.masks.sum((1, 2))
            for share, crop in zip(inside, slices.crops, strict=True)
        ]
    )
    return (fit.data.slice_weights > REJECTED_WEIGHT) | (overlap > OVERLAP)


def _blended(stacks: Sequence[Stack], slices: Slices, fit: Fit, real: Tensor, still: bool) -> dict[str, np.ndarray]:
    """A believed slice's mask is a blend of its own and of all the others' as they fall on it."""
    poses, masks, believed = fit.volume_from_slice, {}, fit.data.slice_weights > REJECTED_WEIGHT
    shares = fit.region.seen_from(slices, poses, fit.region.votes)
    by_stack = (each.split(slices.counts) for each in (believed, real, poses @ rigid.invert(slices.scanner_from_slice)))
    for stack, crop, share, trusted, kept, motion in zip(stacks, slices.crops, shares, *by_stack, strict=True):
        blend = torch.lerp(crop.masks, resize(share, *crop.masks.shape[1:]), OTHERS_SAY * trusted[:, None, None])
        mask = masks[stack.name] = np.zeros(stack.pixels.shape, dtype=bool)
        mask[(crop.indices, *crop.window)] = ((blend > 0.5) & kept[:, None, None]).cpu().numpy()
        if still and trusted.any():
            _add_missed(mask, stack, crop, trusted.cpu().numpy(), motion[trusted], fit.region)
    return masks


def _add_missed(
    mask: np.ndarray, stack: Stack, crop: Crop, trusted: np.ndarray, motion: Tensor, region: Region
) -> None:
    """A slice that was missed or rejected gets the brain as it lay at the believed shot nearest in time."""
    others = np.setdiff1d(np.arange(len(mask)), crop.indices[trusted])
    nearest = np.abs(stack.shots[others, None] - crop.shots[trusted]).argmin(1).tolist()
    scanner_mm = motion.new_tensor(stack.scanner_from_pixel(others[:, None, None], *np.mgrid[crop.window]))
    volume_mm = scanner_mm @ motion[nearest, None, :3, :3].mT + motion[nearest, None, None, :3, 3]
    voxels = (volume_mm - motion.new_tensor(region.grid.origin_mm)) / region.grid.voxel_mm
    mask[(others, *crop.window)] |= (interpolate(region.votes[None], voxels)[0] > SURE_VOTE).cpu().numpy()
