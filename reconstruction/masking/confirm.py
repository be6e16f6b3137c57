"""Corrects the finder's masks by the brain that all slices together have shown."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from reconstruction.physics.filters import resize
from reconstruction.pose.prior import motion_prior
from reconstruction.resolve.super_resolve import Fit
from reconstruction.result import REJECTED_WEIGHT
from reconstruction.slices import Slices

OVERLAP = 0.4
"""A rejected slice showed brain if this much of its mask lies in the brain where the head then was."""
STILL_MM = 2.5
"""If the head strayed more than this from shot to shot, nothing says where it was, and the finder is believed."""
NEAR_MM = 3.0
OTHERS_SAY = 0.6


def holds_brain(slices: Slices, fit: Fit) -> Tensor:
    """For each slice. The finder sometimes marks liver or neck beyond the ends of the head."""
    prior = motion_prior(slices, fit.volume_from_slice, fit.data.slice_weights, 0)
    inside = fit.region.seen_from(slices, prior.volume_from_slice, fit.region.grown(NEAR_MM))
    overlap = torch.cat(
        [
            (resize(share, *crop.masks.shape[1:]) * crop.masks).sum((1, 2)) / crop.masks.sum((1, 2))
            for share, crop in zip(inside, slices.crops, strict=True)
        ]
    )
    return (fit.data.slice_weights > REJECTED_WEIGHT) | (overlap > OVERLAP) | (prior.spread[3] > STILL_MM)


def confirmed_masks(slices: Slices, fit: Fit, real: Tensor, found: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A believed slice's mask is a blend of its own and of all the others' as they fall on it."""
    believed, masks = (fit.data.slice_weights > REJECTED_WEIGHT).float(), dict(found)
    shares = fit.region.seen_from(slices, fit.volume_from_slice, fit.region.votes)
    parts = zip(slices.crops, shares, believed.split(slices.counts), real.split(slices.counts), strict=True)
    for crop, share, trusted, kept in parts:
        others = torch.lerp(crop.masks, resize(share, *crop.masks.shape[1:]), OTHERS_SAY * trusted[:, None, None])
        masks[crop.name] = np.zeros_like(found[crop.name])
        masks[crop.name][(crop.indices, *crop.window)] = ((others > 0.5) & kept[:, None, None]).cpu().numpy()
    return masks
