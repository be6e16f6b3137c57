"""What the viewer is given: grey values, and the geometry that ties source slices to the volume."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from reconstruction.pictures.planes import PLANES
from reconstruction.stack import Stack

WHITE = 16384
"""Where the top of the usual window falls among 16-bit values, which leaves room to widen it fourfold."""
OPPOSITE = {"R": "L", "A": "P", "S": "I"}
LETTERS = {axis: (*letters, *(OPPOSITE[one] for one in letters)) for _, axis, letters in PLANES}
"""At the left, top, right and bottom of the plane that cuts each axis."""


@dataclass(frozen=True)
class Placement:
    weight: float
    volume_from_pixel: list[float]
    """Column by column. A pixel is (column, row, millimetres off the slice)."""


@dataclass(frozen=True)
class Hanging:
    """How to show one stack."""

    shape: tuple[int, ...]
    thickness_mm: float
    screen_from_pixel: list[float]
    """2 by 2, column by column, in millimetres to the right and down."""
    letters: tuple[str, ...]
    """In the volume's axes. Empty for a stack that has no place in them."""
    anchor: int
    """The slice by which the stack is centred."""
    placements: dict[int, Placement]


def grey_bytes(values: np.ndarray, white: float) -> bytes:
    """Little-endian 16-bit values, the last axis fastest."""
    return (values * (WHITE / (white or 1))).clip(0, 65535).round().astype("<u2").tobytes()


def stack_white(stack: Stack) -> float:
    """From the middle of the field, where the brain is: fat beside a coil is far brighter."""
    _, rows, columns = stack.pixels.shape
    return 1.05 * float(np.percentile(stack.pixels[:, rows // 4 : -rows // 4, columns // 4 : -columns // 4], 99.5))


def hang(stack: Stack, slices: Sequence[Mapping[str, Any]]) -> Hanging:
    """Turned within its plane to lie like the nearest plane of the volume, and as a whole, so that motion shows.

    `slices` are the report's. A stack that has none there is shown as the scanner stored it.
    """
    placed = {one["index"]: one for one in slices if one["stack"] == stack.name}
    turn, anchor = np.eye(2), len(stack.pixels) // 2
    if placed:
        middle = np.mean(list(placed))
        anchor = min(placed, key=lambda index: (-round(placed[index]["weight"]), abs(index - middle)))
        directions = np.array(placed[anchor]["volume_from_scanner"])[:3, :3] @ stack.axes
        cut = int(np.abs(directions[:, 2]).argmax())
        # Right, anterior and superior all grow towards the left or the top of a radiologist's screen.
        left, _, right = np.linalg.svd(-np.delete(directions[:, :2], cut, axis=0))
        turn = left @ right
    return Hanging(
        stack.pixels.shape,
        stack.thickness_mm,
        (turn * stack.pixel_mm).T.ravel().tolist(),
        LETTERS[cut] if placed else (),
        anchor,
        {index: Placement(one["weight"], _volume_from_pixel(stack, index, one)) for index, one in placed.items()},
    )


def _volume_from_pixel(stack: Stack, index: int, placed: Mapping[str, Any]) -> list[float]:
    scanner_from_pixel = np.eye(4)
    scanner_from_pixel[:3] = np.column_stack([*stack.steps_mm, stack.normal, stack.origins_mm[index]])
    return (np.array(placed["volume_from_scanner"]) @ scanner_from_pixel).T.ravel().tolist()
