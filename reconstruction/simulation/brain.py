"""True brains, and individuals made from them by deformation and painted lesions."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from reconstruction.physics.filters import interpolate, resample
from reconstruction.physics.grid import Grid, ball_radius
from reconstruction.simulation.fields import ellipsoid_depth, paint, smooth_field, within

BACKGROUND = 0.08
"""Darker than this, outside the brain, is background."""
SURROUND_MM = 20.0
"""Room left around a brain for its skull, face and neck."""
MASS_CHANCE = 0.15
"""Of a lesion that can fill a lobe, such as a large cyst or a vein of Galen malformation."""


@dataclass(frozen=True)
class Brain:
    """In standard pose, with the voxel nearest its centre of mass at the origin."""

    intensity: Tensor
    """From 0 to about 1."""
    depth_mm: Tensor
    """The distance to the brain's surface, negative inside."""
    grid: Grid

    @classmethod
    def from_volume(cls, volume: np.ndarray, voxel_mm: float) -> Brain:
        """From a brain-only volume whose axes run right, anterior and superior."""
        volume = np.pad(
            (volume / np.percentile(volume[volume > 0], 99.9)).astype(np.float32), round(SURROUND_MM / voxel_mm)
        )
        inside = ndimage.binary_fill_holes(volume[::2, ::2, ::2] > BACKGROUND)
        depth = np.where(
            inside, 0.5 - ndimage.distance_transform_edt(inside), ndimage.distance_transform_edt(~inside) - 0.5
        )
        coarse = torch.from_numpy(ndimage.gaussian_filter(2 * voxel_mm * depth, 0.6)).float()
        fine = functional.interpolate(
            coarse[None, None], [2 * n - 1 for n in coarse.shape], mode="trilinear", align_corners=True
        )
        x, y, z = fine.shape[2:]
        origin_mm = -voxel_mm * np.round(2 * np.argwhere(inside).mean(0))
        return cls(
            torch.from_numpy(volume[:x, :y, :z].copy()),
            fine[0, 0],
            Grid((x, y, z), voxel_mm, tuple(origin_mm.tolist())),
        )

    @cached_property
    def radius_mm(self) -> float:
        """Of a ball as large as the brain."""
        return self.grid.voxel_mm * ball_radius(int((self.depth_mm < 0).sum()))

    @cached_property
    def extent_mm(self) -> np.ndarray:
        """(2, 3): the lowest and the highest corner of the brain's bounding box."""
        voxels = torch.nonzero(self.depth_mm < 0)
        return torch.stack(voxels.aminmax(dim=0)).numpy() * self.grid.voxel_mm + self.grid.origin_mm

    @cached_property
    def halved(self) -> Brain:
        intensity, depth_mm = functional.avg_pool3d(torch.stack([self.intensity, self.depth_mm]), 2)
        x, y, z = (start + self.grid.voxel_mm / 2 for start in self.grid.origin_mm)
        return Brain(intensity, depth_mm, Grid((*intensity.shape,), 2 * self.grid.voxel_mm, (x, y, z)))


def individual(source: Brain, voxel_mm: float, margin_mm: float, rng: np.random.Generator) -> Brain:
    """Atlases are smooth, symmetric averages: give one its own shape, folds, contrast and lesions."""
    source = source.halved if voxel_mm > 1.5 * source.grid.voxel_mm else source
    stretch = rng.uniform(0.88, 1.1) * np.exp(rng.normal(0, 0.045, 3)) * [rng.choice([-1, 1]), 1, 1]
    low_mm, high_mm = np.sort(source.extent_mm * stretch, axis=0)
    grid = Grid.covering(low_mm - margin_mm, high_mm + margin_mm, voxel_mm)
    points = grid.points_mm()
    warp = smooth_field(grid.shape, 35 / voxel_mm, rng, 3) * rng.uniform(0, 0.035) * source.radius_mm
    warp += smooth_field(grid.shape, max(8 / voxel_mm, 3), rng, 3) * rng.uniform(0, 0.9)
    at_mm = points / points.new_tensor(stretch) + warp.permute(1, 2, 3, 0)
    voxels = (at_mm - points.new_tensor(source.grid.origin_mm)) / source.grid.voxel_mm
    intensity, depth_mm = interpolate(torch.stack([source.intensity, source.depth_mm]), voxels, "border")
    return _painted(intensity, depth_mm, grid, rng)


def repainted(source: Brain, margin_mm: float, rng: np.random.Generator) -> Brain:
    """With its own contrast and lesions, but every edge as sharp as it was."""
    grid = Grid.covering(source.extent_mm[0] - margin_mm, source.extent_mm[1] + margin_mm, source.grid.voxel_mm)
    intensity, depth_mm = (resample(values, source.grid, grid) for values in (source.intensity, source.depth_mm))
    return _painted(intensity, depth_mm, grid, rng)


def _painted(intensity: Tensor, depth_mm: Tensor, grid: Grid, rng: np.random.Generator) -> Brain:
    brain = Brain(_with_contrast(intensity, grid.voxel_mm, rng), depth_mm, grid)
    if rng.random() < MASS_CHANCE:
        brain = with_lesions(brain, 1, 0.3 * brain.radius_mm, rng)
    return with_lesions(brain, rng.choice([0, 2, 6, 20]), 2.6, rng)


def _with_contrast(intensity: Tensor, voxel_mm: float, rng: np.random.Generator) -> Tensor:
    intensity = intensity.clamp(min=1e-4) ** float(np.exp(rng.normal(0.1, 0.25)))
    intensity = intensity + rng.uniform(-0.09, 0.05) * torch.sin(2 * torch.pi * intensity)
    texture = smooth_field(intensity.shape, max(rng.uniform(2, 8) / voxel_mm, 2), rng)[0]
    return intensity * (1 + rng.uniform(0, 0.04) * texture)


def with_lesions(brain: Brain, count: int, mean_radius_mm: float, rng: np.random.Generator) -> Brain:
    """Bleeds and cysts of 2 mm and more, so that no network learns that brains have none."""
    grid, depth_mm, intensity = brain.grid, brain.depth_mm, brain.intensity.clone()
    sites, points = torch.nonzero(depth_mm < -4), grid.points_mm()
    for _ in range(count):
        site = sites[rng.integers(len(sites))]
        centre_mm = points[tuple(site)].numpy() + rng.uniform(-0.5, 0.5, 3) * grid.voxel_mm
        radii_mm = min(1 + rng.exponential(mean_radius_mm - 1), 3 * mean_radius_mm) * rng.uniform(0.75, 1.3, 3)
        reach = int(radii_mm.max() / grid.voxel_mm) + 2
        box = tuple(slice(max(n - reach, 0), n + reach + 1) for n in site.tolist())
        cover = within(ellipsoid_depth(points[box], centre_mm.tolist(), radii_mm.tolist()), grid.voxel_mm)
        intensity[box] = paint(intensity[box], cover * (depth_mm[box] < 0), _lesion_brightness(rng))
    return Brain(intensity, depth_mm, grid)


def _lesion_brightness(rng: np.random.Generator) -> float:
    """Blood is nearly black and a cyst is as bright as fluid; other lesions lie anywhere between."""
    return float(rng.choice([rng.uniform(0.02, 0.15), rng.uniform(0.9, 1.1), rng.uniform(0.1, 1)], p=[0.45, 0.3, 0.25]))
