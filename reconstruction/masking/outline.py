"""The mask of one brain in one stack, from a rough idea of where it lies."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from reconstruction.masking.ellipsoid import Ellipsoid, Window, voxel_centres_mm
from reconstruction.masking.network import OUTLINE_REACH, OUTLINE_SIDE, BrainOutliner, with_neighbours

MOST_LOOKS = 4
SETTLED = 0.06
"""Each look starts from the ellipsoid that the one before it drew, until that changes by less than this share."""
INNER = 0.8
"""The remoteness within which an ellipsoid gives the brain's mean brightness."""
SMALL_SECTION = 0.3
SURE_PEAK, SURE_PEAK_APART = 2.0, 5.0
"""The logit that a section under that share of the largest must reach; and if an empty slice parts it from the rest."""
WAIST = 0.25
"""Of the sections on both sides, for two slices running: one alone may just have lost its signal."""
_IN_PLANE = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))


@dataclass(frozen=True)
class Outline:
    mask: np.ndarray
    """Empty if no brain is there."""
    shape: Ellipsoid
    certainty: float
    """The median logit inside the mask."""


def outline(network: BrainOutliner, pixels: Tensor, voxel_mm: np.ndarray, brain: Ellipsoid) -> Outline:
    for _ in range(MOST_LOOKS):
        window = Window.around(brain, OUTLINE_REACH, pixels.shape, voxel_mm)
        images = window.cut(pixels, OUTLINE_SIDE).clamp(min=0)
        step_mm, corner_mm = voxel_mm * window.counts / images.shape, voxel_mm * window.first
        remoteness = brain.remoteness(voxel_centres_mm(images.shape, step_mm, corner_mm).to(pixels.device))
        triplets = with_neighbours(images / images[remoteness <= remoteness.min() + INNER].mean().clamp(min=1e-9))
        logits = network(triplets, remoteness)
        marked = _one_head(logits.cpu().numpy() > 0)
        if not marked.any():
            return Outline(np.zeros(pixels.shape, dtype=bool), brain, 0)
        before, brain = brain, Ellipsoid.around(marked, step_mm, corner_mm)
        if brain.change_from(before) < SETTLED:
            break
    logits = (logits + network(triplets.flip(1).mT, remoteness.mT).mT) / 2
    plain = logits.cpu().numpy()
    solid = torch.from_numpy(ndimage.binary_fill_holes(_trimmed(plain), _IN_PLANE)).to(pixels.device)
    mask = window.paste(torch.where(solid, logits.abs(), -logits.abs()), beyond=-1) > 0
    return Outline(mask.cpu().numpy(), brain, float(np.median(plain[marked])))


def _one_head(marked: np.ndarray) -> np.ndarray:
    """Sections that dwindle and then swell again are of two things, such as a head and its trunk or its twin."""
    piece = largest_piece(marked)
    areas = ndimage.grey_closing(piece.sum((1, 2)), 2)
    either_side = np.minimum(np.maximum.accumulate(areas), np.maximum.accumulate(areas[::-1])[::-1])
    waist = (areas < WAIST * either_side) & (either_side > SMALL_SECTION * areas.max())
    runs, _ = ndimage.label(~waist)
    return piece & (runs == np.bincount(runs, areas * ~waist).argmax())[:, None, None]


def _trimmed(logits: np.ndarray) -> np.ndarray:
    """Past the ends of the head, a pocket of fluid or the face can look like a last small section of brain."""
    marked = _one_head(logits > 0)
    areas, peaks = marked.sum((1, 2)), (logits * marked).max((1, 2))
    large = areas >= SMALL_SECTION * areas.max()
    runs, _ = ndimage.label(large | (peaks > SURE_PEAK))
    attached = np.isin(runs, runs[large])
    return marked & (attached | (peaks > SURE_PEAK_APART))[:, None, None]


def largest_piece(marked: np.ndarray) -> np.ndarray:
    """One slice that lost its signal does not split a piece."""
    bridged = marked.copy()
    bridged[1:-1] |= marked[:-2] & marked[2:]
    labels, _ = ndimage.label(bridged)
    return marked & (labels == np.bincount(labels[marked], minlength=1).argmax())
