"""Which series are written, and the number that each has in PACS."""

from __future__ import annotations

from dataclasses import dataclass

from dicom_io.planes import PLANES, Plane

FIRST_SERIES_NUMBER = 9000
"""Above what scanners use, so that results sort last."""
SERIES_KINDS = (*PLANES, "support", "without-unet", "sheet", "held", "failed", "doubt")
"""In the order of their numbers. Hanging protocols rely on it."""


@dataclass(frozen=True)
class Outputs:
    planes: tuple[Plane, ...] = PLANES
    support_map: bool = False
    without_unet: bool = False
    """Both are cut in the first of `planes`."""


def series_number(kind: str, version: int) -> int:
    return FIRST_SERIES_NUMBER + 10 * version + SERIES_KINDS.index(kind) + 1
