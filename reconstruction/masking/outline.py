"""The mask of one brain in one stack, from a rough idea of where it lies."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from reconstruction.masking.ellipsoid import Ellipsoid, Window, voxel_centres_mm
from reconstruction.masking.network import OUTLINE_REACH, OUTLINE_SIDE, BrainOutliner, with_neighbours
from reconstruction.masking.sections import carried_on, one_head

MOST_LOOKS = 4
SETTLED = 0.06
"""Each look starts from the ellipsoid that the one before it drew, until that changes by less than this share."""
INNER = 0.8
"""The remoteness within which an ellipsoid gives the brain's mean brightness."""
BETTER_PART = 70
"""The percentile of its pixels that speaks for a brain, since disease or motion may have changed the rest."""
_IN_PLANE = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))


@dataclass(frozen=True)
class Outline:
    mask: np.ndarray
    """Empty if no brain is there."""
    shape: Ellipsoid
    certainty: float
    """The logit that it is a brain."""


def outline(network: BrainOutliner, pixels: Tensor, voxel_mm: np.ndarray, brain: Ellipsoid) -> Outline:
    for _ in range(MOST_LOOKS):
        window = Window.around(brain, OUTLINE_REACH, pixels.shape, voxel_mm)
        images = window.cut(pixels, OUTLINE_SIDE).clamp(min=0)
        step_mm, corner_mm = voxel_mm * window.counts / images.shape, voxel_mm * window.first
        remoteness = brain.remoteness(voxel_centres_mm(images.shape, step_mm, corner_mm).to(pixels.device))
        triplets = with_neighbours(images / images[remoteness <= remoteness.min() + INNER].mean().clamp(min=1e-9))
        answers = network(triplets, remoteness)
        marked = one_head(answers.cpu().numpy(), step_mm)
        if not marked.any():
            break
        before, brain = brain, carried_on(Ellipsoid.around(marked, step_mm, corner_mm), marked.sum((1, 2)), step_mm[0])
        if brain.change_from(before) < SETTLED:
            break
    answers = (answers + network(triplets.flip(1).mT, remoteness.mT).mT) / 2
    plain, logits = answers.cpu().numpy(), answers[:, 0].abs()
    solid = ndimage.binary_fill_holes(one_head(plain, step_mm), _IN_PLANE)
    mask = window.paste(torch.where(torch.from_numpy(solid).to(logits.device), logits, -logits), beyond=-1) > 0
    certainty = float(np.percentile(plain[:, 1][solid], BETTER_PART)) if solid.any() else 0
    return Outline(mask.cpu().numpy(), brain, certainty)
