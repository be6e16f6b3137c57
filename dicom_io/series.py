"""Writes a stack as one classic MR series."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from pathlib import Path

import highdicom
import numpy as np
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid
from pydicom.valuerep import format_number_as_ds

from dicom_io.frame import RAS_FROM_LPS
from reconstruction import __version__
from reconstruction.stack import Stack

SOFTWARE = "fetal-svr"
REQUIRED = (
    "ScanOptions",
    "RepetitionTime",
    "EchoTime",
    "EchoTrainLength",
    "PatientPosition",
    "PositionReferenceIndicator",
)
"""The MR Image IOD wants these even when they are empty."""


def write_series(stack: Stack, number: int, attributes: Mapping[str, object], folder: Path) -> None:
    """`attributes`, by keyword, go into every image; pixels are stored as plain unsigned 16-bit numbers."""
    now = datetime.now()
    # Patient and study go in afterwards: highdicom would refuse, or log, values that scanners really write.
    image = highdicom.SOPClass(
        study_instance_uid=generate_uid(None),
        series_instance_uid=generate_uid(None),
        series_number=number,
        sop_instance_uid=generate_uid(None),
        sop_class_uid=MRImageStorage,
        instance_number=1,
        modality="MR",
        manufacturer=SOFTWARE,
        manufacturer_model_name=SOFTWARE,
        software_versions=__version__,
        transfer_syntax_uid=ExplicitVRLittleEndian,
    )
    image.ImageOrientationPatient = decimals((stack.steps_mm / stack.pixel_mm[:, None] * RAS_FROM_LPS).ravel())
    image.PixelSpacing = decimals(stack.pixel_mm[::-1])
    image.SliceThickness, image.SpacingBetweenSlices = decimals([stack.thickness_mm, stack.spacing_mm])
    dated = {"SeriesDate": now.strftime("%Y%m%d"), "SeriesTime": now.strftime("%H%M%S")}
    for keyword, value in {**dict.fromkeys(REQUIRED), **dated, **attributes}.items():
        setattr(image, keyword, value)
    stored = np.ascontiguousarray(np.round(stack.pixels).clip(0, 2**16 - 1), dtype=np.uint16)
    folder.mkdir(parents=True, exist_ok=True)
    for index, (pixels, origin_mm) in enumerate(zip(stored, stack.origins_mm, strict=True)):
        image.SOPInstanceUID = image.file_meta.MediaStorageSOPInstanceUID = generate_uid(None)
        image.InstanceNumber = index + 1
        image.ImagePositionPatient = decimals(origin_mm * RAS_FROM_LPS)
        if stack.times_s is not None:
            image.AcquisitionTime = (datetime.min + timedelta(seconds=float(stack.times_s[index]))).strftime(
                "%H%M%S.%f"
            )
        image.set_pixel_data(pixels, "MONOCHROME2", 16, generate_instance_uid=False)
        image.save_as(folder / f"{index + 1:04}.dcm", enforce_file_format=True)


def decimals(values: Iterable[float]) -> list[str]:
    """Decimal strings hold at most 16 characters."""
    return [format_number_as_ds(round(float(value), 6) + 0.0) for value in values]
