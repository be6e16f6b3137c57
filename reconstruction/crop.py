"""One stack's slices that hold brain, cropped to it and on the engine's device."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from reconstruction.physics import rigid
from reconstruction.physics.filters import resize
from reconstruction.physics.pixels import image_points_mm
from reconstruction.stack import Stack

BRIGHTEST = 6.0
"""Times the brain's mean. Fluid is about two, so only spikes are clipped."""
CROP_MARGIN_MM = 12.0
"""Kept around a stack's masks, so that brain which one mask missed can still be used."""


@dataclass(frozen=True)
class Crop:
    """One stack's slices with brain, in order along the normal. A slice's origin is the centre of its image."""

    name: str
    images: Tensor
    """(slices, rows, columns), in units of `brightness`."""
    masks: Tensor
    """The share of each pixel that is brain."""
    pixel_mm: tuple[float, float]
    thickness_mm: float
    spacing_mm: float
    scanner_from_slice: Tensor
    indices: np.ndarray
    """Where each slice stands in its stack."""
    shots: np.ndarray
    """Each slice's place in time within its stack."""
    brightness: float
    """The mean of the brain in the scanner's units."""
    window: tuple[slice, slice]
    """The rows and columns that were cut out."""
    field_mm: np.ndarray
    """(2, 3): the lowest and highest corner of the whole stack, in the frame of the crop's first slice."""

    @cached_property
    def areas_mm2(self) -> Tensor:
        return self.masks.sum((1, 2)) * self.pixel_mm[0] * self.pixel_mm[1]

    @cached_property
    def centres_mm(self) -> Tensor:
        """(slices, 2): the centre of each mask in its slice's frame."""
        xy_mm = image_points_mm(self.masks.shape[1], self.masks.shape[2], self.pixel_mm).to(self.masks)
        return self.masks.flatten(1) @ xy_mm.flatten(0, 1) / self.masks.sum((1, 2))[:, None]

    @cached_property
    def middle_mm(self) -> Tensor:
        """The centre of all the masks, in the scanner."""
        centres_mm = rigid.apply(self.scanner_from_slice, torch.nn.functional.pad(self.centres_mm, (0, 1)))
        return self.areas_mm2 @ centres_mm / self.areas_mm2.sum()

    def coarsened(self, pixel_mm: float) -> Crop:
        """With pixels of about this size, or as it is if they are that large already."""
        _, rows, columns = self.images.shape
        width_mm, height_mm = columns * self.pixel_mm[0], rows * self.pixel_mm[1]
        rows, columns = min(rows, round(height_mm / pixel_mm)), min(columns, round(width_mm / pixel_mm))
        images, masks = resize(self.images, rows, columns), resize(self.masks, rows, columns)
        return replace(self, images=images, masks=masks, pixel_mm=(width_mm / columns, height_mm / rows))


def crop_to_brain(stack: Stack, mask: np.ndarray, device: torch.device) -> Crop:
    """The mask must hold some brain."""
    indices = np.flatnonzero(mask.any((1, 2)))
    indices = indices[np.argsort(stack.origins_mm[indices] @ stack.normal, kind="stable")]
    columns, rows = (
        _span(np.asarray(mask.any((0, other))), round(CROP_MARGIN_MM / pixel_mm))
        for other, pixel_mm in zip((1, 2), stack.pixel_mm, strict=True)
    )
    images, masks = stack.pixels[indices, rows, columns], mask[indices, rows, columns]
    brightness = float(images[masks].mean())
    middle = [np.array((span.start + span.stop - 1) / 2) for span in (rows, columns)]
    axes = torch.tensor(stack.axes).expand(len(indices), 3, 3)
    origins_mm = stack.scanner_from_pixel(indices, *middle)
    far_corner_mm = (np.array(stack.pixels.shape[:0:-1]) - 1) @ stack.steps_mm
    corners_mm = (np.concatenate([stack.origins_mm, stack.origins_mm + far_corner_mm]) - origins_mm[0]) @ stack.axes
    return Crop(
        name=stack.name,
        images=torch.from_numpy(images / np.float32(brightness)).to(device).clamp(-1, BRIGHTEST),
        masks=torch.from_numpy(masks).to(device).float(),
        pixel_mm=(float(stack.pixel_mm[0]), float(stack.pixel_mm[1])),
        thickness_mm=stack.thickness_mm,
        spacing_mm=stack.spacing_mm,
        scanner_from_slice=rigid.compose(axes, torch.tensor(origins_mm)).float().to(device),
        indices=indices,
        shots=stack.shots[indices],
        brightness=brightness,
        window=(rows, columns),
        field_mm=np.stack([corners_mm.min(0), corners_mm.max(0)]),
    )


def _span(occupied: np.ndarray, margin: int) -> slice:
    where = np.flatnonzero(occupied)
    return slice(max(where[0] - margin, 0), min(where[-1] + margin + 1, len(occupied)))
