"""One way to ask for a frame's attributes, whether the file is classic MR or keeps them in functional groups."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag, Tag

MACROS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "FrameContentSequence",
    "MRImageFrameTypeSequence",
    "MREchoSequence",
    "MRTimingAndRelatedParametersSequence",
    "MRModifierSequence",
    "UnassignedPerFrameConvertedAttributesSequence",
    "UnassignedSharedConvertedAttributesSequence",
)
"""The functional groups that are read. Dimension indices are not: real files contradict their own declaration."""


@dataclass(frozen=True)
class FrameAttributes:
    header: Dataset
    groups: tuple[Dataset, ...] = ()
    """The frame's own, then the shared ones."""

    def get(self, *keywords: str) -> Any:
        """The first of these that has a value, looking from the frame outwards."""
        for tag in map(_tag, keywords):
            for level in (*self.groups, self.header):
                if tag in level.keys() and (value := level[tag].value) not in (None, ""):  # noqa: SIM118 (faster)
                    return value
        return None

    def words(self, *keywords: str) -> set[str]:
        value = self.get(*keywords) or ""
        return set(value) if isinstance(value, MultiValue) else {value}


def frames_of(header: Dataset) -> Iterator[FrameAttributes]:
    if "PerFrameFunctionalGroupsSequence" not in header:
        yield FrameAttributes(header)
        return
    shared = [macro for item in header.get("SharedFunctionalGroupsSequence") or [] for macro in _macros(item)]
    for item in header.PerFrameFunctionalGroupsSequence:
        yield FrameAttributes(header, (*_macros(item), *shared))


def _macros(item: Dataset) -> list[Dataset]:
    return [item[tag].value[0] for tag in map(_tag, MACROS) if tag in item and item[tag].value]


@cache
def _tag(keyword: str) -> BaseTag:
    """pydicom would otherwise look the keyword up for every frame."""
    return Tag(keyword)
