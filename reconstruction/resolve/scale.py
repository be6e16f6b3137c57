"""The pixels and the grid of the super-resolution at one resolution."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from reconstruction.physics.filters import FWHM_PER_SIGMA
from reconstruction.physics.grid import Grid
from reconstruction.physics.operator import IN_PLANE_FWHM_PIXELS, SliceOperator, gaussian_taps
from reconstruction.physics.pixels import Pixels
from reconstruction.resolve.region import Region
from reconstruction.samples import Samples
from reconstruction.slices import Slices


@dataclass(frozen=True)
class Scale:
    samples: Samples
    pixels: Pixels
    """The samples' pixels, with only the part of their thickness that exceeds the blur."""
    blur_mm: float
    """The sigma of the blur within a slice. It is the same in every direction, so it is left in the volume."""
    in_brain: Tensor
    grid: Grid
    taps: Tensor

    @classmethod
    def of(
        cls, slices: Slices, region: Region, poses: Tensor, voxel_mm: float, pixel_mm: float, margin_mm: float
    ) -> Scale:
        samples = region.samples(slices, poses, pixel_mm, margin_mm)
        width_mm = IN_PLANE_FWHM_PIXELS * float(np.mean([crop.pixel_mm for crop in samples.crops]))
        squared = samples.pixels.thickness_mm**2
        return cls(
            samples,
            replace(samples.pixels, thickness_mm=(squared - width_mm**2).clamp(min=squared / 4).sqrt()),
            width_mm / FWHM_PER_SIGMA,
            region.share_at(samples, poses),
            region.grid_at(voxel_mm, margin_mm),
            gaussian_taps(slices.thickness_mm, voxel_mm),
        )

    def operator(self, volume_from_slice: Tensor) -> SliceOperator:
        return SliceOperator(self.pixels, volume_from_slice, self.grid, self.taps)
