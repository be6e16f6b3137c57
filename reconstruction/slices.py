"""The slices of an exam that hold brain."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import torch
from torch import Tensor

from reconstruction.crop import Crop, crop_to_brain
from reconstruction.errors import InputError
from reconstruction.physics.grid import ball_radius
from reconstruction.stack import Stack

RADII_MM = (12.0, 75.0)
"""A brain of 16 weeks and a newborn's lie well within these."""


@dataclass(frozen=True)
class Slices:
    """All crops of an exam. Per-slice tensors run through them in order."""

    crops: tuple[Crop, ...]

    def __len__(self) -> int:
        return sum(self.counts)

    @cached_property
    def coarsened(self) -> Callable[[float], list[Crop]]:
        """The crops at a pixel size in millimetres."""
        crops = self.crops
        return cache(lambda pixel_mm: [crop.coarsened(pixel_mm) for crop in crops])

    @cached_property
    def counts(self) -> list[int]:
        return [len(crop.images) for crop in self.crops]

    @cached_property
    def stacks(self) -> Tensor:
        """The number of each slice's crop."""
        return torch.repeat_interleave(torch.tensor(self.counts)).to(self.areas_mm2.device)

    @cached_property
    def shots(self) -> Tensor:
        return torch.from_numpy(np.concatenate([crop.shots for crop in self.crops])).to(self.areas_mm2.device)

    @cached_property
    def areas_mm2(self) -> Tensor:
        return torch.cat([crop.areas_mm2 for crop in self.crops])

    @cached_property
    def scanner_from_slice(self) -> Tensor:
        return torch.cat([crop.scanner_from_slice for crop in self.crops])

    @cached_property
    def membership(self) -> Tensor:
        """(stacks, slices): one where the slice belongs to the stack."""
        return torch.nn.functional.one_hot(self.stacks).T.float()

    @cached_property
    def thickness_mm(self) -> float:
        return float(np.mean([crop.thickness_mm for crop in self.crops]))

    @cached_property
    def brightness(self) -> float:
        return float(np.median([crop.brightness for crop in self.crops]))

    @cached_property
    def radius_mm(self) -> float:
        """Of a ball as large as the brain."""
        volume_mm3 = np.median([float(crop.areas_mm2.sum()) * crop.spacing_mm for crop in self.crops])
        return ball_radius(float(volume_mm3))


def prepare_slices(stacks: Sequence[Stack], masks: Sequence[np.ndarray], device: torch.device) -> Slices:
    slices = Slices(tuple(crop_to_brain(stack, mask, device) for stack, mask in zip(stacks, masks, strict=True)))
    if not RADII_MM[0] <= slices.radius_mm <= RADII_MM[1]:
        raise InputError(
            f"The region taken for the brain is {2 * slices.radius_mm:.0f} mm across, which no fetal brain is. "
            "Check the masks and the pixel size."
        )
    return slices
