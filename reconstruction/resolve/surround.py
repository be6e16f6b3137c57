"""The skull, scalp and orbits around the brain, so that nothing which bulges from it is blanked out.

They are solved coarsely: that is quick, and what lies there does not all move with the head.
"""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from reconstruction.physics.filters import resample
from reconstruction.physics.grid import Grid
from reconstruction.resolve.region import SHARP_MM, SHOWN_MM
from reconstruction.resolve.robust import gain_of
from reconstruction.resolve.scale import Scale
from reconstruction.resolve.solver import solve, splat
from reconstruction.resolve.super_resolve import Fit
from reconstruction.slices import Slices

VOXEL_MM = 1.6
SMOOTHNESS, ITERATIONS = 0.05, 3
SUPPORT = 0.6
"""What the support map gives the surroundings where slices cross them."""


@dataclass(frozen=True)
class Surround:
    grid: Grid
    """Of the whole volume, on the fit's lattice."""
    voxels: Tensor
    support: Tensor
    box: tuple[slice, ...]
    sharp: Tensor
    """Where the fit's grid lies in that one, and the fit's share of each voxel there."""

    @classmethod
    def of(cls, slices: Slices, fit: Fit) -> Surround:
        region, poses = fit.region, fit.volume_from_slice
        scale = Scale.of(slices, region, poses, VOXEL_MM, VOXEL_MM, SHOWN_MM + VOXEL_MM)
        operator, weights = scale.operator(poses), scale.pixels.spread(fit.data.slice_weights)
        predicted = operator.forward(resample(fit.volume, fit.grid, scale.grid))
        values = scale.samples.values / gain_of(scale.samples, predicted, scale.in_brain).clamp(min=0.5)
        start, density = splat(operator, values, weights), operator.adjoint(weights)
        volume = solve(operator, values - operator.forward(start), weights, density, start, SMOOTHNESS, ITERATIONS)
        grid, shown = region.grid_at(fit.grid.voxel_mm, SHOWN_MM), region.window(SHOWN_MM, scale.grid)
        support = SUPPORT * (5 * density).clamp(max=1) * (shown > 0.01)
        voxels, support = (resample(layer, scale.grid, grid) for layer in (shown * volume, support))
        return cls(grid, voxels, support, fit.grid.box_in(grid), region.window(SHARP_MM, fit.grid))

    def around(self, inner: Tensor, outer: Tensor) -> Tensor:
        whole = outer.clone()
        whole[self.box] = torch.lerp(outer[self.box], inner, self.sharp)
        return whole
