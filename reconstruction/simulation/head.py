"""What moves with the brain: skull, scalp, face and neck."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from reconstruction.simulation.brain import Brain
from reconstruction.simulation.fields import ellipsoid_depth, paint, smooth_field, within


@dataclass(frozen=True)
class Head:
    """On the brain's grid."""

    brain: Brain
    intensity: Tensor
    """Zero where the head is not."""
    opacity: Tensor
    """How much of the womb it hides."""


def bare_head(brain: Brain) -> Head:
    """The brain alone, as in data that someone has already masked."""
    return Head(brain, brain.intensity, within(brain.depth_mm, brain.grid.voxel_mm))


def whole_head(brain: Brain, rng: np.random.Generator) -> Head:
    grid, radius_mm = brain.grid, brain.radius_mm
    points, edge_mm = grid.points_mm() / radius_mm, max(grid.voxel_mm, 1.0)
    points[..., 0] = points[..., 0].abs()

    def part(centre: tuple[float, float, float], radii: tuple[float, float, float]) -> Tensor:
        return radius_mm * ellipsoid_depth(points, centre, radii)

    broad, fine = (smooth_field(grid.shape, max(mm / grid.voxel_mm, 2), rng)[0] for mm in (30, 6))
    skull = brain.depth_mm - rng.uniform(0.8, 2.8) - 0.3 * broad
    scalp = skull - rng.uniform(1, 4)
    face, neck = part((0, 0.55, -0.8), (0.6, 0.6, 0.62)), part((0, -0.2, -1.15), (0.6, 0.6, 0.62))
    skin = torch.minimum(scalp, torch.minimum(face, neck))
    flesh = (rng.uniform(0.15, 0.55) * (1 + 0.15 * broad + rng.uniform(0.05, 0.4) * fine)).clamp(min=0.03)
    layers: list[tuple[Tensor, Tensor | float]] = [
        (skin - (rng.uniform(-8, 6) + 5 * broad).clamp(-2, 12), rng.uniform(0.7, 1.2)),
        (skin, flesh),
        (part((0.38, 0.85, -0.55), (0.17, 0.17, 0.17)), rng.uniform(0.8, 1.05)),
        (skull, rng.uniform(0.03, 0.22)),
    ]
    intensity, opacity = torch.zeros(2, *grid.shape)
    for depth_mm, value in layers:
        cover = within(depth_mm, edge_mm)
        intensity, opacity = paint(intensity, cover, value), torch.maximum(opacity, cover)
    return Head(brain, torch.maximum(intensity * (1 - within(brain.depth_mm, edge_mm)), brain.intensity), opacity)
