"""Finds one brain across an exam: the network marks candidates, and the stacks must agree on a place."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from reconstruction.masking.network import PIXEL_MM, BrainFinder, coarse_shape, with_neighbours
from reconstruction.physics.filters import resize
from reconstruction.stack import Stack

LEAST_ML = 12.0
"""A quarter of a brain of 20 weeks."""
SAME_PLACE_MM = 45.0
"""A head's centre seldom moves further between stacks, and two heads' centres are never this close."""
SECOND_BRAIN_SHARE = 0.4
"""Another place with this much of the first one's support may be a twin."""
REACH_RADII = 1.75
CLOSE_LOOK_MM = 160.0
PIXELS_AT_ONCE = 400_000
"""Keeps the network's activations in the processor's cache, and memory flat."""


@dataclass(frozen=True)
class Findings:
    masks: list[np.ndarray]
    """One for each stack; empty where the brain was not seen."""
    second_brain: bool = False


@dataclass(frozen=True)
class _Candidate:
    stack: int
    centre_mm: np.ndarray
    volume_ml: float


def find_brain(stacks: Sequence[Stack], network: BrainFinder, device: torch.device) -> Findings:
    coarse = [_coarse(stack, device) for stack in stacks]
    candidates = [
        candidate
        for number, (stack, images) in enumerate(zip(stacks, coarse, strict=True))
        for candidate in _candidates(number, stack, _logits(network, images).cpu().numpy() > 0)
    ]
    chosen = _best_place(candidates)
    masks = [np.zeros(stack.pixels.shape, dtype=bool) for stack in stacks]
    if not chosen:
        return Findings(masks)
    radius_mm = float(np.cbrt(750 * np.percentile([candidate.volume_ml for candidate in chosen], 75) / np.pi))
    for candidate in chosen:
        number = candidate.stack
        masks[number] = _close_look(network, stacks[number], coarse[number], candidate.centre_mm, radius_mm)
    rivals = _best_place([one for one in candidates if not any(_near(one, other) for other in chosen)])
    return Findings(masks, len(rivals) > 1 and _support(rivals) > SECOND_BRAIN_SHARE * _support(chosen))


def _coarse(stack: Stack, device: torch.device) -> Tensor:
    return resize(torch.from_numpy(stack.pixels).to(device), *coarse_shape(stack)).clamp(min=0)


def _logits(network: BrainFinder, images: Tensor) -> Tensor:
    return torch.cat(
        [network(batch) for batch in with_neighbours(images).split(PIXELS_AT_ONCE // images[0].numel() + 1)]
    )


def _points_mm(stack: Stack, shape: Sequence[int], places: np.ndarray) -> np.ndarray:
    """Scanner positions of (slice, row, column) places in a coarse copy of the stack."""
    rows, columns = ((places[:, axis] + 0.5) * stack.pixels.shape[axis] / shape[axis] - 0.5 for axis in (1, 2))
    return stack.scanner_from_pixel(places[:, 0], rows, columns)


def _pieces(marked: np.ndarray) -> np.ndarray:
    """Labels of connected pieces. One slice that lost its signal does not split a piece."""
    bridged = marked.copy()
    bridged[1:-1] |= marked[:-2] & marked[2:]
    return ndimage.label(bridged)[0] * marked


def _candidates(number: int, stack: Stack, marked: np.ndarray) -> list[_Candidate]:
    labels = _pieces(marked)
    places, owners = np.argwhere(labels), labels[labels > 0]
    volumes_ml = np.bincount(owners) * PIXEL_MM**2 * stack.spacing_mm / 1000
    return [
        _Candidate(number, _points_mm(stack, marked.shape, places[owners == label]).mean(0), float(volumes_ml[label]))
        for label in np.flatnonzero(volumes_ml >= LEAST_ML)
    ]


def _near(first: _Candidate, second: _Candidate) -> bool:
    return bool(np.linalg.norm(first.centre_mm - second.centre_mm) < SAME_PLACE_MM)


def _support(candidates: Sequence[_Candidate]) -> float:
    return sum(candidate.volume_ml for candidate in candidates)


def _best_place(candidates: Sequence[_Candidate]) -> list[_Candidate]:
    """At most one candidate from each stack, around the place with the most brain."""
    by_size = sorted(candidates, key=lambda candidate: candidate.volume_ml)
    places = [list({other.stack: other for other in by_size if _near(anchor, other)}.values()) for anchor in candidates]
    return max(places, key=_support, default=[])


def _close_look(
    network: BrainFinder, stack: Stack, images: Tensor, centre_mm: np.ndarray, radius_mm: float
) -> np.ndarray:
    """The mask at the stack's own resolution, from two more views of the brain's neighbourhood."""
    sides = np.array(images.shape[1:])
    pixel = np.linalg.lstsq(stack.steps_mm.T, centre_mm - stack.origins_mm.mean(0))[0][::-1]
    half = int(CLOSE_LOOK_MM / PIXEL_MM / 2)
    top, left = np.clip((pixel * sides / stack.pixels.shape[1:]).astype(int) - half, 0, np.maximum(sides - 2 * half, 0))
    box = (slice(None), slice(top, top + 2 * half), slice(left, left + 2 * half))
    logits = torch.full_like(images, -10)
    logits[box] = (_logits(network, images[box].flip(1)).flip(1) + _logits(network, images[box].mT).mT) / 2

    marked = logits.cpu().numpy() > 0
    places = np.argwhere(marked)
    far = np.linalg.norm(_points_mm(stack, marked.shape, places) - centre_mm, axis=1) > REACH_RADII * radius_mm
    marked[tuple(places[far].T)] = False
    labels = _pieces(marked)
    brain = (labels == np.bincount(labels[marked], minlength=1).argmax()) & marked
    in_plane = ndimage.generate_binary_structure(2, 1)[None]
    brain[box] = ndimage.binary_fill_holes(brain[box], np.pad(in_plane, ((1, 1), (0, 0), (0, 0))))
    logits = torch.where(torch.from_numpy(brain).to(images.device), logits.abs(), -logits.abs())
    return (resize(logits, *stack.pixels.shape[1:]) > 0).cpu().numpy()
