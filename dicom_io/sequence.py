"""Tells single-shot T2 images from everything else in an exam, by their headers."""

from __future__ import annotations

import re
from contextlib import suppress

from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.uid import MRImageStorage

SINGLE_SHOT_NAMES = re.compile(r"haste|h2d1|ss[-_ ]?[ft]se|ss_gems|(?<![a-z])(ssh|fase)(?![a-z])", re.IGNORECASE)
SINGLE_SHOT_ECHOES = 60
"""Multi-shot trains are under 40 echoes long. GE writes 1 for a single shot, so there the names decide."""
LEAST_ECHO_MS = 50
THICKEST_MM = 8


def reason_to_skip(header: Dataset) -> str | None:
    """None for an image that may go into a reconstruction."""
    kinds = _words(header, "ImageType")
    if header.get("SOPClassUID") != MRImageStorage:
        return "it is not a classic, single-frame MR image"
    if "DERIVED" in kinds:
        return "it is a derived image"
    if "LOCALIZER" in kinds or float(header.get("SliceThickness") or 0) > THICKEST_MM:
        return "it is a localiser or a thick slab"
    if kinds & {"P", "PHASE"}:
        return "it is a phase image"
    other_contrast = (
        _words(header, "ScanningSequence") & {"IR", "EP", "GR"} or float(header.get("EchoTime") or 999) < LEAST_ECHO_MS
    )
    if other_contrast or header.get("MRAcquisitionType") == "3D" or not _is_single_shot(header):
        return "it is not single-shot T2"
    return None


def _is_single_shot(header: Dataset) -> bool:
    names = [
        str(header.get(keyword) or "")
        for keyword in ("SequenceName", "ScanOptions", "SeriesDescription", "ProtocolName")
    ]
    with suppress(KeyError):
        names.append(str(header.private_block(0x0019, "GEMS_ACQU_01")[0x9C].value))
    return (
        bool(SINGLE_SHOT_NAMES.search(" ".join(names))) or int(header.get("EchoTrainLength") or 0) >= SINGLE_SHOT_ECHOES
    )


def _words(header: Dataset, keyword: str) -> set[str]:
    value = header.get(keyword) or ""
    return set(value) if isinstance(value, MultiValue) else {value}
