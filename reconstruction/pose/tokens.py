"""What a pose network sees of an exam: small masked images scaled by brain size, and their scanner geometry."""

from __future__ import annotations

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from reconstruction.crop import Crop
from reconstruction.physics import rigid
from reconstruction.physics.pixels import image_points_mm
from reconstruction.slices import Slices

SIDE = 32
FIELD_RADII = 2.75
"""A token's field of view; a brain is about 2.4 radii long."""
SOURCE_PIXEL_RADII = 0.075
"""Slices are smoothed to this pixel size before they are cut, so that tokens do not alias."""
NEIGHBOUR_RADII = 0.15
"""A brain's mirror image has the same sections in reverse, so each token also shows the change across this distance."""
FEATURES = 7


@dataclass(frozen=True)
class Tokens:
    """One a slice, in the order of `Slices`. A token's frame has its origin at the centre of its mask."""

    images: Tensor
    """(slices, 3, SIDE, SIDE): the masked slice, its mask, and the change along the normal."""
    features: Tensor
    """(slices, FEATURES), starting with the centre of the stack's masks in the token's frame, in radii."""
    scanner_from_token: Tensor
    stacks: Tensor
    shots: Tensor
    radius_mm: float

    def each_alone(self) -> Tokens:
        """Without what a token shows of other slices."""
        images = self.images * self.images.new_tensor([1, 1, 0])[:, None, None]
        return replace(self, images=images, features=functional.pad(self.features[:, 3:], (3, 0)))


def tokenise(slices: Slices, spins: Tensor | None = None) -> Tokens:
    """`spins` turns each stack in its plane, in radians, for training."""
    spins = slices.areas_mm2.new_zeros(len(slices.crops)) if spins is None else spins
    parts = [_tokenise_crop(crop, slices.radius_mm, spin) for crop, spin in zip(slices.crops, spins, strict=True)]
    images, features, scanner_from_token = (torch.cat(part) for part in zip(*parts, strict=True))
    return Tokens(images, features, scanner_from_token, slices.stacks, slices.shots, slices.radius_mm)


def _tokenise_crop(crop: Crop, radius_mm: float, spin: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    crop = crop.coarsened(SOURCE_PIXEL_RADII * radius_mm)
    count, rows, columns = crop.images.shape
    centres_mm = crop.centres_mm
    turn = rigid.rotation_from_vector(functional.pad(spin[None], (2, 0)))
    scanner_from_token = crop.scanner_from_slice @ rigid.compose(
        turn.expand(count, 3, 3), functional.pad(centres_mm, (0, 1))
    )

    window_mm = image_points_mm(SIDE, SIDE, [FIELD_RADII * radius_mm / SIDE] * 2).to(turn) @ turn[:2, :2].T
    half_field_mm = turn.new_tensor([columns * crop.pixel_mm[0], rows * crop.pixel_mm[1]]) / 2
    source = torch.stack([crop.images * crop.masks, crop.masks], dim=1)
    cut = functional.grid_sample(source, (window_mm + centres_mm[:, None, None]) / half_field_mm, align_corners=False)
    brightness = cut[:, 0].sum((1, 2)) / cut[:, 1].sum((1, 2)).clamp(min=1e-3)
    image, mask = cut[:, 0] / brightness.clamp(min=0.3)[:, None, None], cut[:, 1]
    reach = max(1, round(NEIGHBOUR_RADII * radius_mm / crop.spacing_mm))
    padded = functional.pad(image, (0, 0, 0, 0, reach, reach))
    images = torch.stack([3 * (image.clamp(max=3) - mask), mask, padded[2 * reach :] - padded[: -2 * reach]], dim=1)

    offsets = rigid.apply(rigid.invert(scanner_from_token), crop.middle_mm) / radius_mm
    sizes = (crop.areas_mm2 / torch.pi).sqrt() / radius_mm
    constants = sizes.new_tensor([radius_mm / 35 - 1, 5 * crop.spacing_mm / radius_mm]).expand(count, 2)
    return images, torch.cat([offsets, sizes[:, None], brightness[:, None] - 1, constants], dim=1), scanner_from_token
