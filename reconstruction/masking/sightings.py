"""The brains in one stack: the finder says where to look, and the outliner says whether one is there."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from reconstruction.masking.ellipsoid import Ellipsoid, voxel_centres_mm
from reconstruction.masking.network import PIXEL_MM, BrainFinder, BrainOutliner, resized, with_neighbours
from reconstruction.masking.outline import outline
from reconstruction.masking.sections import largest_piece
from reconstruction.physics.filters import resize
from reconstruction.physics.grid import ball_radius
from reconstruction.stack import Stack

SEARCH_EVERY_MM = 6.0
"""The finder passes over the slices in between: a brain of 20 weeks still shows in seven."""
SURE_LOGIT = 1.0
"""Where the finder is less sure than this, its marks often run from the brain into the fluid beside it."""
LEAST_ML = 10.0
"""A fifth of a brain of 20 weeks."""
LEAST_CERTAINTY = 2.0
"""Low, since a healthy brain scores 7 but one that is half tumour only 3."""
LESSER_SHARE = 0.25
"""Marks smaller than this share of a brain already found are not looked at."""
MOST_TRIES = 4
PIXELS_AT_ONCE = 400_000
"""Keeps the finder's activations in the processor's cache, and memory flat."""


@dataclass(frozen=True)
class Sighting:
    stack: Stack
    mask: np.ndarray
    centre_mm: np.ndarray
    """In the scanner."""
    volume_ml: float
    certainty: float

    @property
    def support(self) -> float:
        """Size counts for little beside certainty, since a trunk is larger than a brain."""
        return float((self.certainty - LEAST_CERTAINTY) ** 2 * np.cbrt(self.volume_ml))


def search(stack: Stack, finder: BrainFinder, outliner: BrainOutliner, device: torch.device) -> list[Sighting]:
    """Each brain takes its own marks away, so twins whose heads touch are found one after the other."""
    pixels, found = torch.from_numpy(stack.pixels).to(device), []
    count = math.ceil(len(pixels) * min(stack.spacing_mm / SEARCH_EVERY_MM, 1))
    searched = ((np.arange(count) + 0.5) * len(pixels) / count).astype(int).tolist()
    marked = _marks(finder, with_neighbours(resized(pixels, stack.voxel_mm, PIXEL_MM).clamp(min=0))[searched])
    voxel_mm, least_ml = stack.voxel_mm * pixels.shape / marked.shape, LEAST_ML
    for _ in range(MOST_TRIES):
        piece = largest_piece(marked)
        if piece.sum() * voxel_mm.prod() < 1000 * least_ml:
            break
        piece = _one_end_if_long(piece, voxel_mm)
        if sighting := _look(stack, pixels, outliner, Ellipsoid.around(piece, voxel_mm)):
            found.append(sighting)
            least_ml = max(least_ml, LESSER_SHARE * sighting.volume_ml)
            brain = resize(torch.from_numpy(sighting.mask[searched]).float(), *marked.shape[1:]).numpy() > 0
            piece = brain if (brain & piece).sum() > LESSER_SHARE * piece.sum() else brain | piece
        marked &= ~piece
    return found


def look_at(
    stack: Stack, centre_mm: np.ndarray, volume_ml: float, outliner: BrainOutliner, device: torch.device
) -> Sighting | None:
    """For a brain of about this size, at a place in the scanner that the stack `covers`."""
    ball = Ellipsoid(_from_corner_mm(stack, centre_mm), ball_radius(1000 * volume_ml) * np.eye(3))
    return _look(stack, torch.from_numpy(stack.pixels).to(device), outliner, ball)


def covers(stack: Stack, point_mm: np.ndarray) -> bool:
    shares = _from_corner_mm(stack, point_mm) / stack.voxel_mm / stack.pixels.shape
    return bool(((shares >= 0) & (shares <= 1)).all())


def _marks(finder: BrainFinder, triplets: Tensor) -> np.ndarray:
    batches = triplets.split(PIXELS_AT_ONCE // triplets[0, 0].numel() + 1)
    return torch.cat([finder(batch) for batch in batches]).cpu().numpy() > SURE_LOGIT


def _one_end_if_long(piece: np.ndarray, voxel_mm: np.ndarray) -> np.ndarray:
    shape = Ellipsoid.around(piece, voxel_mm)
    if not shape.too_long:
        return piece
    return piece & ((voxel_centres_mm(piece.shape, voxel_mm).numpy() - shape.centre_mm) @ shape.axes_mm[:, 2] > 0)


def _look(stack: Stack, pixels: Tensor, outliner: BrainOutliner, rough: Ellipsoid) -> Sighting | None:
    drawn = outline(outliner, pixels, stack.voxel_mm, rough)
    index, row, column = np.clip(drawn.shape.centre_mm / stack.voxel_mm - 0.5, 0, np.array(pixels.shape) - 1)
    volume_ml = float(np.count_nonzero(drawn.mask) * stack.voxel_mm.prod() / 1000)
    if volume_ml < LEAST_ML or drawn.certainty < LEAST_CERTAINTY:
        return None
    return Sighting(stack, drawn.mask, stack.scanner_from_pixel(round(index), row, column), volume_ml, drawn.certainty)


def _from_corner_mm(stack: Stack, point_mm: np.ndarray) -> np.ndarray:
    """Along the stack's slices, rows and columns."""
    offsets_mm = (point_mm - stack.origins_mm) @ stack.axes
    index = int(np.abs(offsets_mm[:, 2]).argmin())
    across_mm, down_mm, along_mm = offsets_mm[index]
    onward_mm = along_mm if offsets_mm[0, 2] >= offsets_mm[-1, 2] else -along_mm
    return np.array([index * stack.spacing_mm + onward_mm, down_mm, across_mm]) + stack.voxel_mm / 2
