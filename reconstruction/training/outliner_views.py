"""Random views of one slice of a head, each with an ellipsoid that is somewhat wrong, as the finder's will be."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from reconstruction.masking.ellipsoid import SQUARED_AXIS_PER_VARIANCE, Ellipsoid, voxel_centres_mm
from reconstruction.masking.network import OUTLINE_REACH, OUTLINE_SIDE
from reconstruction.simulation.fields import smooth_field
from reconstruction.training.data import RealStack

CUT_SHORT_CHANCE = 0.15
"""Of an ellipsoid around only part of the slices, as when the finder missed the rest. The slice lies near the cut."""
LEAK_CHANCE = 0.22
"""Of an ellipsoid that also takes in something beside the brain, as when the finder marked fluid or the trunk."""
END_SHARE = 0.25
"""Of slices taken from near the two ends of the brain, where it is hardest to tell."""
CLEAR_OF_BRAIN = 2.0
"""The remoteness from which a real stack serves as background."""
_SQUARE = (voxel_centres_mm((OUTLINE_SIDE,) * 2, np.full(2, 2 / OUTLINE_SIDE)) - 1) * OUTLINE_REACH


@dataclass(frozen=True)
class Scene:
    stack: RealStack
    """In units of its brain's mean."""
    opacity: Tensor | None = None
    """Of a simulated head that is still to be put in a womb."""

    @cached_property
    def marked(self) -> np.ndarray:
        return self.stack.masks[:, ::2, ::2].numpy() > 0.5

    @cached_property
    def ends(self) -> np.ndarray:
        """The first and the last slice with brain."""
        return np.flatnonzero(self.marked.any((1, 2)))[[0, -1]]

    @cached_property
    def brain(self) -> Ellipsoid:
        return self.around(self.marked)

    @cached_property
    def sites_mm(self) -> np.ndarray:
        """Places off the brain; near ones come more often, and air seldom."""
        points_mm = voxel_centres_mm(self.stack.images.shape, self.stack.voxel_mm).flatten(0, 2)
        remoteness = self.brain.remoteness(points_mm)
        tissue = self.stack.images.flatten().clamp(max=0.5) * (remoteness > CLEAR_OF_BRAIN)
        odds = tissue / remoteness.clamp(min=3) ** 3 + 1e-12
        shares = odds.double().cumsum(0)
        return points_mm[torch.searchsorted(shares, torch.linspace(0, 0.9999, 5000) * shares[-1])].numpy()

    def around(self, marked: np.ndarray) -> Ellipsoid:
        return Ellipsoid.around(marked, self.stack.voxel_mm * [1, 2, 2], self.stack.voxel_mm * [0, -0.5, -0.5])


def head_view(scene: Scene, rng: np.random.Generator) -> Tensor:
    """(6, side, side): a slice between its neighbours, its mask, its remoteness, and the head's opacity."""
    stack, (first, last), kind = scene.stack, scene.ends, rng.random()
    if kind < CUT_SHORT_CHANCE:
        count, way = len(scene.marked), rng.choice([-1, 1])
        cut = (first + last) / 2 + way * rng.uniform(-0.2, 0.3) * (last - first)
        kept = scene.marked & (way * (np.arange(count) - cut) < 0.5)[:, None, None]
        rough, index = roughly(scene.around(kept), rng), cut + way * rng.uniform(-0.1, 0.3) * (last - first)
    elif kind < CUT_SHORT_CHANCE + END_SHARE:
        rough, index = roughly(scene.brain, rng), rng.choice([first - 0.5, last + 0.5]) + rng.normal(0, 1.5)
    else:
        rough = roughly(_leaked(scene.brain, rng) if kind > 1 - LEAK_CHANCE else scene.brain, rng)
        reach_mm = OUTLINE_REACH * np.linalg.norm(rough.axes_mm[0])
        index = (rough.centre_mm[0] + reach_mm * rng.uniform(-1, 1)) / stack.voxel_mm[0] - 0.5
    index = round(index) if 0 <= round(index) < len(stack.images) else int(rng.integers(len(stack.images)))
    points_mm = _square_mm(rough.centre_mm[1:], rough.half_length_mm, rng)
    opacity = torch.ones_like(stack.masks[index]) if scene.opacity is None else scene.opacity[index]
    layers = torch.cat([_triplet(stack, index, rng), torch.stack([stack.masks[index], opacity])])
    layers = _sample(layers, points_mm, stack.voxel_mm)
    remoteness = rough.remoteness(functional.pad(points_mm, (1, 0), value=(index + 0.5) * stack.voxel_mm[0]))
    return torch.cat([layers[:4], remoteness[None], layers[4:]])


def womb_view(scene: Scene, rng: np.random.Generator) -> Tensor:
    """(3, side, side) of a real stack, off its brain."""
    stack, site_mm = scene.stack, scene.sites_mm[rng.integers(len(scene.sites_mm))]
    points_mm = _square_mm(site_mm[1:], rng.uniform(22, 55), rng)
    return _sample(_triplet(stack, int(site_mm[0] / stack.voxel_mm[0]), rng), points_mm, stack.voxel_mm)


def roughly(brain: Ellipsoid, rng: np.random.Generator) -> Ellipsoid:
    """Mostly close, as on a second look."""
    error = 0.03 + 0.2 * rng.random() ** 2
    stretch = np.eye(3) * np.exp(error * rng.normal(0.2, 0.6)) + rng.normal(0, 0.6 * error, (3, 3))
    return Ellipsoid(brain.centre_mm + brain.axes_mm @ rng.normal(0, error, 3), brain.axes_mm @ stretch)


def _leaked(brain: Ellipsoid, rng: np.random.Generator) -> Ellipsoid:
    share, way = rng.uniform(0.1, 0.6), rng.normal(size=3)
    offset_mm = brain.axes_mm @ way / np.linalg.norm(way) * rng.uniform(1.1, 2.1)
    apart = SQUARED_AXIS_PER_VARIANCE * share * (1 - share) * np.outer(offset_mm, offset_mm)
    return Ellipsoid(brain.centre_mm + share * offset_mm, np.linalg.cholesky(brain.axes_mm @ brain.axes_mm.T + apart))


def _triplet(stack: RealStack, index: int, rng: np.random.Generator) -> Tensor:
    """Thin slices also stand in for thicker ones."""
    gap = rng.choice([-1, 1]) * (rng.choice([1, 1, 2]) if stack.voxel_mm[0] < 3.5 else 1)
    return stack.images[np.clip([index - gap, index, index + gap], 0, len(stack.images) - 1)]


def _square_mm(centre_mm: np.ndarray, half_length_mm: float, rng: np.random.Generator) -> Tensor:
    """Turned, mirrored, stretched and bent."""
    turn, zoom = rng.uniform(0, 2 * np.pi), np.exp(rng.normal(0, 0.07, 2)) * [rng.choice([-1, 1]), 1]
    linear = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]) * zoom * half_length_mm
    bent = _SQUARE + rng.uniform(0, 0.06) * smooth_field(_SQUARE.shape[:2], 20, rng, 2).permute(1, 2, 0)
    return bent @ bent.new_tensor(linear.T) + bent.new_tensor(centre_mm)


def _sample(layers: Tensor, points_mm: Tensor, voxel_mm: np.ndarray) -> Tensor:
    grid = (2 * points_mm / points_mm.new_tensor(layers.shape[1:] * voxel_mm[1:]) - 1).flip(-1)
    return functional.grid_sample(layers[None], grid[None], align_corners=False)[0]
