"""Writes a stack as one classic MR series, and a picture as one Secondary Capture."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from pathlib import Path

import highdicom
import numpy as np
from PIL.Image import Image
from pydicom import DataElement, Dataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, SecondaryCaptureImageStorage, generate_uid
from pydicom.valuerep import DA, TM, format_number_as_ds

from dicom_io import SOFTWARE
from dicom_io.encoding import as_dataset, save_images
from dicom_io.frame import RAS_FROM_LPS
from reconstruction import __version__
from reconstruction.stack import Stack

REQUIRED = (
    "ScanOptions",
    "RepetitionTime",
    "EchoTime",
    "EchoTrainLength",
    "PatientPosition",
    "PositionReferenceIndicator",
)
"""The MR Image IOD wants these even when they are empty."""


def write_series(stack: Stack, copied: Dataset, attributes: Mapping[str, object], folder: Path) -> list[Path]:
    """`copied`, then `attributes` by keyword, go into every image. Pixels are plain unsigned 16-bit numbers."""
    image = _new_series(MRImageStorage, "MR")
    image.ImageOrientationPatient = decimals((stack.steps_mm / stack.pixel_mm[:, None] * RAS_FROM_LPS).ravel())
    image.PixelSpacing = decimals(stack.pixel_mm[::-1])
    image.SliceThickness, image.SpacingBetweenSlices = decimals([stack.thickness_mm, stack.spacing_mm])
    image.update(as_dataset(dict.fromkeys(REQUIRED)))
    image.update(copied)
    image.update(as_dataset(attributes))
    stored = np.ascontiguousarray(np.round(stack.pixels).clip(0, 2**16 - 1), dtype="<u2")
    image.set_pixel_data(stored[0], "MONOCHROME2", 16, generate_instance_uid=False)
    return save_images(image, _slices(stack, stored), folder)


def write_capture(picture: Image, copied: Dataset, attributes: Mapping[str, object], folder: Path) -> Path:
    image = _new_series(SecondaryCaptureImageStorage, "OT")
    image.ImageType, image.ConversionType, image.PatientOrientation = ["DERIVED", "SECONDARY"], "WSD", None
    image.BodyPartExamined = "BRAIN"
    image.BurnedInAnnotation = "NO"  # it asks whether the pixels identify the patient
    image.update(copied)
    image.update(as_dataset(attributes))
    image.set_pixel_data(np.asarray(picture.convert("RGB")), "RGB", 8, generate_instance_uid=False)
    return save_images(image, [[]], folder)[0]


def decimals(values: Iterable[float]) -> list[str]:
    """Decimal strings hold at most 16 characters."""
    return [format_number_as_ds(round(float(value), 6) + 0.0) for value in values]


def _new_series(sop_class: str, modality: str) -> Dataset:
    # Patient and study go in afterwards: highdicom would refuse, or log, values that scanners really write.
    image = highdicom.SOPClass(
        study_instance_uid=generate_uid(None),
        series_instance_uid=generate_uid(None),
        series_number=1,
        sop_instance_uid=generate_uid(None),
        sop_class_uid=sop_class,
        instance_number=1,
        modality=modality,
        manufacturer=SOFTWARE,
        manufacturer_model_name=SOFTWARE,
        software_versions=__version__,
        transfer_syntax_uid=ExplicitVRLittleEndian,
    )
    now = datetime.now()
    image.SeriesDate = image.ContentDate = DA(now.date())
    image.SeriesTime = image.ContentTime = TM(now.time().replace(microsecond=0))
    return image


def _slices(stack: Stack, stored: np.ndarray) -> Iterator[list[DataElement]]:
    for index, (pixels, origin_mm) in enumerate(zip(stored, stack.origins_mm, strict=True)):
        own = [
            DataElement("ImagePositionPatient", "DS", decimals(origin_mm * RAS_FROM_LPS)),
            DataElement("SliceLocation", "DS", decimals([origin_mm @ stack.normal])),
            DataElement("PixelData", "OW", pixels.tobytes()),
        ]
        if stack.times_s is not None:
            acquired = datetime.min + timedelta(seconds=float(stack.times_s[index]))
            own.append(DataElement("AcquisitionTime", "TM", acquired.strftime("%H%M%S.%f")))
        yield own
