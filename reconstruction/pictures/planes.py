"""Pictures of a volume in three planes, hung as radiologists hang them."""

from __future__ import annotations

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from reconstruction.pictures.page import GREY, WHITE, Page, font
from reconstruction.result import PlacedStack, Reconstruction, Volume

TILE = 320
PLANES = (("axial", 2, "RA"), ("coronal", 1, "RS"), ("sagittal", 0, "AS"))
"""Each plane's name, the axis that it cuts, and the letters at its left and top edges."""
OFF_MIDLINE_MM = 5.0
"""The exact midline is mostly fluid, and says little about sharpness."""


def before_and_after(result: Reconstruction) -> Image.Image:
    """The best stack as acquired, above the volume, in the same three planes."""
    volume, best = result.volume, max(result.used, key=lambda placed: placed.quality)
    after = three_planes(volume)
    before = [_as_acquired(best, _plane_points_mm(volume, axis)) for _, axis, _ in PLANES]
    before = [cut * shown.sum() / max(cut[shown > 0].sum(), 1e-6) for cut, shown in zip(before, after, strict=True)]
    page = Page(3 * TILE, margin=8)
    page.write(f"Before: one of {len(result.used)} stacks, cut in the same planes")
    page.paste(strip([cut / volume.white for cut in before], lettered=False))
    page.write(f"After: {volume.voxel_mm} mm volume in {volume.axes} axes. Verdict: {result.verdict.grade}")
    page.paste(strip([cut / volume.white for cut in after]))
    for reason in result.verdict.reasons:
        page.write(reason)
    return page.finish().convert("L")


def three_planes(volume: Volume) -> list[np.ndarray]:
    at = [(_plane_points_mm(volume, axis) - volume.origin_mm) / volume.voxel_mm for _, axis, _ in PLANES]
    return [ndimage.map_coordinates(volume.voxels, voxels.T, order=1).T for voxels in at]


def strip(cuts: list[np.ndarray], lettered: bool = True) -> Image.Image:
    """Three planes side by side, from grey or RGB values between 0 and 1."""
    image = Image.new("RGB", (3 * TILE, TILE))
    draw = ImageDraw.Draw(image)
    for left, cut, (name, _, letters) in zip(range(0, 3 * TILE, TILE), cuts, PLANES, strict=True):
        tile = Image.fromarray((255 * cut.clip(0, 1)).astype(np.uint8))
        image.paste(tile.resize((TILE, TILE), Image.Resampling.BICUBIC), (left, 0))
        if lettered:
            draw.text((left + 6, TILE - 20), name, GREY, font(15))
            draw.text((left + 6, TILE / 2), letters[0], WHITE, font(15))
            draw.text((left + TILE / 2, 0), letters[1], WHITE, font(15))
    return image


def _plane_points_mm(volume: Volume, axis: int) -> np.ndarray:
    side = max(volume.voxels.shape)
    across, up = (other for other in range(3) if other != axis)
    offsets_mm = (side / 2 - np.arange(side)) * volume.voxel_mm
    points_mm = np.tile(volume.origin_mm + volume.voxel_mm * np.array(volume.voxels.shape) / 2, (side, side, 1))
    points_mm[..., across] += offsets_mm
    points_mm[..., up] += offsets_mm[:, None]
    points_mm[..., axis] += OFF_MIDLINE_MM * (axis != 1)
    return points_mm


def _as_acquired(placed: PlacedStack, points_mm: np.ndarray) -> np.ndarray:
    """The stack turned as a whole, with no motion correction and no blending of slices."""
    stack = placed.stack
    scanner_from_volume = np.linalg.inv(placed.volume_from_scanner[len(placed.indices) // 2])
    scanner_mm = points_mm @ scanner_from_volume[:3, :3].T + scanner_from_volume[:3, 3]
    away_mm = np.abs((scanner_mm @ stack.normal)[..., None] - stack.origins_mm @ stack.normal)
    nearest = away_mm.argmin(-1)
    columns, rows = np.moveaxis((scanner_mm - stack.origins_mm[nearest]) @ np.linalg.pinv(stack.steps_mm), -1, 0)
    within = away_mm.min(-1) < stack.spacing_mm
    return ndimage.map_coordinates(stack.pixels, [nearest, rows, columns], order=1) * within
