"""A likely fetal brain drawn from geometry alone, so that the demo and the tests need no outside data."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from reconstruction.physics.grid import Grid
from reconstruction.simulation.brain import Brain
from reconstruction.simulation.fields import ellipsoid_depth, paint, smooth_field, within

FLUID, WHITE, DEEP_GREY, CORTEX = 0.97, 0.62, 0.44, 0.3
"""T2 brightness of each tissue."""
VOXEL_MM = 0.8
CYST_MM = (-19.0, 16.0, 12.0)
"""A cyst in the left frontal lobe tells the sides apart. This is its centre at size 1."""


def phantom_brain(rng: np.random.Generator, size: float = 1.0) -> Brain:
    """At `size` 1 it is as large as a brain of 27 weeks."""
    reach_mm = size * np.array([42.0, 52, 46])
    grid = Grid.covering(-reach_mm, reach_mm, VOXEL_MM)
    points = grid.points_mm() / size
    folded = torch.cat([points[..., :1].abs(), points[..., 1:]], dim=-1)

    def part(centre: tuple[float, float, float], radii: tuple[float, float, float]) -> Tensor:
        """An ellipsoid and its mirror image."""
        return ellipsoid_depth(folded, centre, radii)

    lobes = _blend(part((11, 1, 9), (20, 41, 22)), part((19, 1, -10), (12, 23, 11)), part((13, -22, 2), (18, 21, 18)))
    cerebellum, stem = (
        part((7, -19, -21), (12, 9, 8)),
        _blend(part((0, -4, -22), (5, 5, 17)), part((0, -2, -19), (7, 7, 7))),
    )
    cavity = _blend(lobes - 3, cerebellum - 3.5, stem - 2.5, part((0, 0, 6), (24, 42, 26)))
    midline = torch.maximum(folded[..., 0] - 1, -part((0, 2, -1), (30, 21, 14)))
    cerebrum = torch.maximum(lobes, -torch.minimum(midline, part((31, 7, -1), (9, 13, 3))))
    sulci = torch.exp(-((smooth_field(grid.shape, 15 * size / VOXEL_MM, rng)[0] / 0.3) ** 2))
    cerebrum = cerebrum + rng.uniform(1.5, 4) * sulci * (lobes > -8)
    wide = rng.uniform(0, 1.2)
    ventricles = (
        _blend(part((7, 9, 8), (3, 15, 3)), part((14, -13, 4), (4, 10, 5)), part((16, -24, 1), (3.5, 9, 4))) - wide
    )
    layers = [
        (cavity, FLUID),
        (cerebrum, CORTEX),
        (cerebrum + 1.7, WHITE),
        (part((9, 1, -2), (10, 13, 8)), DEEP_GREY),
        (cerebellum, CORTEX),
        (cerebellum + 1.5, WHITE - 0.1),
        (stem, DEEP_GREY - 0.06),
        (ventricles - 1.2, CORTEX),
        (ventricles, FLUID),
        (part((0, 11, 5), (2, 7, 3)), FLUID),
        (part((0, -11, -21), (3, 2, 4)), FLUID),
        (ellipsoid_depth(points, CYST_MM, (4, 4, 4)), FLUID),
    ]
    intensity = torch.zeros(grid.shape)
    for depth, value in layers:
        intensity = paint(intensity, within(depth, 1.2 * VOXEL_MM / size), value)
    return Brain.from_volume(intensity.numpy(), VOXEL_MM)


def _blend(*depths: Tensor) -> Tensor:
    """The union of shapes, with rounded seams."""
    return -1.5 * torch.logsumexp(torch.stack(depths) / -1.5, dim=0)
