"""A reconstruction as derived series in the source study."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL.Image import Image
from pydicom import Dataset
from pydicom.uid import generate_uid

from dicom_io.exam import Exam
from dicom_io.identity import inherited, labels, references, valid_copies
from dicom_io.outputs import Outputs
from dicom_io.planes import Plane, cut
from dicom_io.series import decimals, write_capture, write_series
from reconstruction import RESEARCH_USE, __version__
from reconstruction.result import Reconstruction, Volume

ACQUISITION = ("MagneticFieldStrength", "RepetitionTime", "EchoTime", "EchoTrainLength")
"""Copied from the first stack that was used."""
STORED_WHITE = 2000
"""MR has no absolute scale, so every volume gets one window."""
AXES_NOTES = {
    "fetal": "Orientation letters are the fetus's own.",
    "scanner": "Orientation letters are the mother's, not the fetus's.",
}
SUPPORT_NOTE = f"Not anatomy: 0 is filled in, {STORED_WHITE} is crossed by slices from three directions."


@dataclass(frozen=True)
class _Series:
    kind: str
    name: str
    volume: Volume
    plane: Plane
    white: float
    note: str


def write_derived(
    result: Reconstruction, exam: Exam, sheet: Image, folder: Path, outputs: Outputs, version: int = 1
) -> None:
    """One folder for each series. Every call makes new UIDs."""
    stacks = [exam.sources[placed.stack.name] for placed in result.used]
    middles, images = [stack[len(stack) // 2] for stack in stacks], [image for stack in stacks for image in stack]
    grade, axes = result.verdict.grade, result.volume.axes
    warning, verdict = "" if grade == "pass" else grade.upper(), [f"Verdict: {grade}.", *result.verdict.reasons]
    made = {
        "SoftwareVersions": [__version__, *(f"{name} {digest}" for name, digest in result.models.items())],
        "DerivationDescription": f"Reconstructed from {len(stacks)} stacks, in {axes} axes. {RESEARCH_USE}",
        "LossyImageCompression": "01" if any(map(_is_lossy, images)) else "00",
    }
    copied = inherited(middles[0])
    described = labels("sheet", "quality sheet", version, verdict, warning)
    write_capture(sheet, copied, made | references(images) | described, folder / "sheet")

    copied.update(valid_copies(middles[0], ACQUISITION))
    copied.update(_frame_of_reference(middles[0], shared=axes == "scanner"))
    # One image stands for each stack: the sheet's whole list would nearly double the size of every slice.
    attributes = made | references(middles) | _mr_attributes()
    for series in _wanted(result, outputs):
        described = labels(series.kind, series.name, version, [*verdict, AXES_NOTES[axes], series.note], warning)
        stack = cut(series.volume, series.plane, np.float32(STORED_WHITE / max(series.white, 1e-6)))
        write_series(stack, copied, attributes | described, folder / series.kind)


def _wanted(result: Reconstruction, outputs: Outputs) -> list[_Series]:
    white, whose = result.volume.white, "" if result.volume.axes == "fetal" else "maternal "
    wanted = [_Series(plane, whose + plane, result.volume, plane, white, "") for plane in outputs.planes]
    first = outputs.planes[0] if outputs.planes else "axial"
    if outputs.support_map:
        wanted.append(_Series("support", f"{whose}support map", result.support, first, 1, SUPPORT_NOTE))
    if outputs.without_unet:
        wanted.append(
            _Series("without-unet", f"{whose}no U-Net", result.plain, first, white, "Made without the U-Net.")
        )
    return wanted


def _mr_attributes() -> dict[str, object]:
    centre, width = decimals([STORED_WHITE / 2, STORED_WHITE])
    return {
        "ImageType": ["DERIVED", "SECONDARY", "MPR"],
        "ScanningSequence": "SE",
        "SequenceVariant": "NONE",
        "MRAcquisitionType": "3D",
        "BodyPartExamined": "BRAIN",
        "WindowCenter": centre,
        "WindowWidth": width,
    }


def _frame_of_reference(source: Dataset, shared: bool) -> Dataset:
    """Sharing the UID asserts shared coordinates, which a viewer would use to link the series."""
    frame = valid_copies(source, ("FrameOfReferenceUID", "PatientPosition") if shared else ())
    frame.FrameOfReferenceUID = frame.get("FrameOfReferenceUID") or generate_uid(None)
    return frame


def _is_lossy(image: Dataset) -> bool:
    """The standard has this mark pass to everything derived from such an image."""
    return image.get("LossyImageCompression") == "01"
