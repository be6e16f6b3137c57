"""A before-and-after picture to check a volume by."""

from __future__ import annotations

import textwrap

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from reconstruction import RESEARCH_USE
from reconstruction.result import PlacedStack, Reconstruction

TILE = 320
HEADING = 30
LINE = 20
PLANES = (("axial", 2, "RA"), ("coronal", 1, "RS"), ("sagittal", 0, "AS"))
"""Each plane's name, the axis that it cuts, and the letters at its left and top edges, as radiologists hang them."""
OFF_MIDLINE_MM = 5.0
"""The exact midline is mostly fluid, and says little about sharpness."""


def before_and_after(result: Reconstruction) -> Image.Image:
    """The best stack as acquired, above the volume, in the same three planes."""
    volume, verdict = result.volume, result.verdict
    best = max(result.used, key=lambda placed: float(placed.weights.mean()))
    notes = [line for text in (*verdict.reasons, RESEARCH_USE) for line in textwrap.wrap(text, 120)]
    page = Image.new("L", (3 * TILE, 2 * (TILE + HEADING) + LINE * (len(notes) + 1)))
    draw, font, white = ImageDraw.Draw(page), ImageFont.load_default(15), volume.white
    for column, (name, axis, letters) in enumerate(PLANES):
        points_mm = _plane_points_mm(result, axis)
        after = ndimage.map_coordinates(volume.voxels, ((points_mm - volume.origin_mm) / volume.voxel_mm).T, order=1).T
        before = _as_acquired(best, points_mm)
        before *= after.sum() / max(before[after > 0].sum(), 1e-6)
        for row, tile in enumerate((before, after)):
            left, top = column * TILE, HEADING + row * (TILE + HEADING)
            grey = Image.fromarray((255 * (tile / white).clip(0, 1)).astype(np.uint8))
            page.paste(grey.resize((TILE, TILE), Image.Resampling.BICUBIC), (left, top))
        draw.text((left + 6, top + TILE - LINE), name, 200, font)
        draw.text((left + 6, top + TILE / 2), letters[0], 255, font)
        draw.text((left + TILE / 2, top), letters[1], 255, font)
    draw.text((8, 6), f"Before: one of {len(result.used)} stacks, cut in the same planes", 255, font)
    draw.text(
        (8, TILE + HEADING + 6),
        f"After: {volume.voxel_mm} mm volume in {volume.axes} axes. Verdict: {verdict.grade}",
        255,
        font,
    )
    for number, note in enumerate(notes):
        draw.text((8, 2 * (TILE + HEADING) + LINE * number + 8), note, 220, font)
    return page


def _plane_points_mm(result: Reconstruction, axis: int) -> np.ndarray:
    volume, side = result.volume, max(result.volume.voxels.shape)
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
    return ndimage.map_coordinates(stack.pixels, [nearest, rows, columns], order=1) * (
        away_mm.min(-1) < stack.spacing_mm
    )
