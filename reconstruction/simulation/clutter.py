"""What makes a real brain's edge hard to draw: wide fluid spaces, a busy face, and pockets of fluid beside the head."""

from __future__ import annotations

import numpy as np
import torch

from reconstruction.simulation.brain import Brain
from reconstruction.simulation.fields import ellipsoid_depth, paint, smooth_field, within
from reconstruction.simulation.head import Head

FADE_MM = 0.7
"""An atlas fades out at its edge, and so seems this much larger than the inside of its skull."""
FLUID_RIM_CHANCE = 0.6
HYDROCEPHALUS_CHANCE = 0.06
TRUNK_CHANCE = SAC_CHANCE = 0.5


def with_fluid_spaces(brain: Brain, rng: np.random.Generator) -> Brain:
    """A sharp edge, often behind a rim of fluid, and now and then ventricles that leave only a thin mantle."""
    grid, radius_mm, fluid = brain.grid, brain.radius_mm, rng.uniform(0.8, 1.15)
    rim, mantle = smooth_field(grid.shape, radius_mm / grid.voxel_mm, rng, 2)
    intensity, depth_mm = brain.intensity, brain.depth_mm + FADE_MM
    if rng.random() < HYDROCEPHALUS_CHANCE:
        mantle_mm = radius_mm * (rng.uniform(0.15, 0.45) + 0.1 * mantle).clamp(min=0.06)
        intensity = paint(intensity, within(depth_mm + mantle_mm, grid.voxel_mm), fluid)
    if rng.random() < FLUID_RIM_CHANCE:
        width_mm = radius_mm * 0.15 * rng.random() ** 1.5 * (1 + 0.6 * rim).clamp(min=0)
        intensity = paint(intensity, within(-depth_mm - width_mm.clamp(max=1.5), grid.voxel_mm), fluid)
        depth_mm = depth_mm - width_mm
    return Brain(intensity * within(depth_mm, grid.voxel_mm), depth_mm, grid)


def cluttered(head: Head, rng: np.random.Generator) -> Head:
    """Nose, mouth, ears and bone in the face, and often shoulders, or a sac of swirling fluid with its wall."""
    brain, intensity, opacity = head.brain, head.intensity, head.opacity
    grid, radius_mm = brain.grid, brain.radius_mm
    points = grid.points_mm() / radius_mm
    cavities, bones = smooth_field(grid.shape, rng.uniform(0.12, 0.3) * radius_mm / grid.voxel_mm, rng, 2)
    broad, swirl = smooth_field(grid.shape, rng.uniform(0.5, 1.2) * radius_mm / grid.voxel_mm, rng, 2)
    face = opacity * within(2 - brain.depth_mm, 1) * within(points[..., 2] + 0.25, 0.2) * (intensity < 0.65)
    intensity = paint(intensity, face * within(rng.uniform(0, 1.2) - bones, 0.8), rng.uniform(0.03, 0.2))
    intensity = paint(intensity, face * within(rng.uniform(0.9, 1.8) - cavities, 0.5), rng.uniform(0.6, 1.05))
    if rng.random() < TRUNK_CHANCE:
        centre = rng.normal([0, -0.1, -1.75], [0.25, 0.3, 0.12]).tolist()
        trunk = ellipsoid_depth(points, centre, (*rng.uniform(0.75, 1.1, 2).tolist(), 0.8)) + 0.05 * broad
        cover = within(trunk, 0.05) * within(3 - brain.depth_mm, 1)
        organs = rng.uniform(0.08, 0.35) * (1 + 0.2 * bones) + rng.uniform(0, 0.6) * within(0.7 - swirl, 0.2)
        intensity, opacity = paint(intensity, cover, organs), torch.maximum(opacity, cover)
    if rng.random() < SAC_CHANCE:
        radii = np.ptp(brain.extent_mm, axis=0) / 2 / radius_mm + rng.uniform(0, 0.55, 3)
        sac = ellipsoid_depth(points, rng.normal(0, 0.22, 3).tolist(), radii.tolist()) + 0.06 * broad
        wall = within(sac - rng.uniform(0.05, 0.25), 0.05)
        fluid = rng.uniform(0.7, 1.2) * (1 - rng.uniform(0, 0.5) * torch.sigmoid(4 * swirl - 4))
        behind = paint(rng.uniform(0.1, 0.5) * (1 + 0.1 * bones) * wall, within(sac, rng.uniform(0.03, 0.12)), fluid)
        intensity, opacity = intensity + (1 - opacity) * behind, opacity + (1 - opacity) * wall
    return Head(brain, intensity, opacity)
