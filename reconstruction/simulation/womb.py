"""A mother's abdomen drawn from geometry and noise. It stays with the scanner while the head moves."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from reconstruction.physics.filters import interpolate
from reconstruction.physics.grid import Grid
from reconstruction.simulation.fields import ellipsoid_depth, paint, smooth_field, within
from reconstruction.simulation.scanner import Womb

VOXEL_MM = 3.0
REACH_MM = 140.0


def phantom_womb(rng: np.random.Generator) -> Womb:
    """Fat, bowel, uterine wall, fluid, placenta and limbs around the scanner's origin."""
    grid = Grid.covering(np.full(3, -REACH_MM), np.full(3, REACH_MM), VOXEL_MM)
    points = grid.points_mm()
    outline, limbs, bowel = smooth_field(grid.shape, rng.uniform(25, 50) / VOXEL_MM, rng, 3)
    grain = 1 + rng.uniform(0.03, 0.15) * smooth_field(grid.shape, 2.5, rng)[0]
    cavity = ellipsoid_depth(points, rng.normal(0, 7, 3).tolist(), rng.uniform(65, 100, 3).tolist()) + 2.5 * outline
    body = ellipsoid_depth(points, (0, -8, 0), (130, 118, 400))
    side = rng.normal(size=3)
    placenta = torch.maximum(cavity, 48 + 4 * outline - points @ points.new_tensor(side / np.linalg.norm(side)))
    layers: list[tuple[Tensor, Tensor | float]] = [
        (body, rng.uniform(0.6, 1.1)),
        (body + rng.uniform(8, 18), (0.15 + rng.uniform(0.2, 0.7) * torch.sigmoid(6 * bowel - 3)) * grain),
        (cavity - 6, rng.uniform(0.15, 0.35) * grain),
        (cavity, rng.uniform(0.8, 1.1)),
        (torch.maximum(cavity, 12 * (rng.uniform(-0.5, 1) - limbs)), rng.uniform(0.2, 0.4) * grain),
        (placenta, rng.uniform(0.35, 0.6) * grain),
    ]
    volume = torch.zeros(grid.shape)
    for depth_mm, value in layers:
        volume = paint(volume, within(depth_mm, VOXEL_MM), value)
    return lambda at_mm: interpolate(volume[None], (at_mm - at_mm.new_tensor(grid.origin_mm)) / VOXEL_MM)[0]
