"""One classic MR file as one slice."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.valuerep import TM

from dicom_io.sequence import reason_to_skip
from reconstruction.errors import InputError
from reconstruction.stack import check_size

RAS_FROM_LPS = np.array([-1.0, -1.0, 1.0])
"""As factors. It is its own inverse."""
GEOMETRY = {"ImagePositionPatient": 3, "ImageOrientationPatient": 6, "PixelSpacing": 2}


class UnusableFileError(InputError):
    """Costs that file, and never the exam. The message is the reason."""


@dataclass(frozen=True)
class Frame:
    path: Path
    header: Dataset
    shape: tuple[int, int]
    origin_mm: np.ndarray
    steps_mm: np.ndarray
    """As in `Stack`."""
    thickness_mm: float | None
    time_s: float | None
    series_number: int
    order: tuple[float, ...]
    """Sorts the repeats of one position."""

    def read_pixels(self) -> np.ndarray:
        try:
            pixels = pydicom.pixels.pixel_array(self.header).reshape(self.shape).astype(np.float32)
            return pixels * float(self.header.get("RescaleSlope") or 1) + float(
                self.header.get("RescaleIntercept") or 0
            )
        except Exception as error:  # each decoder fails in its own way
            raise UnusableFileError("its pixel data are damaged, cut short or in an unsupported compression") from error


def read_header(path: Path) -> Dataset:
    """Pixels stay on disk until they are asked for."""
    try:
        header = pydicom.dcmread(path, defer_size=4096)
        for keyword in ("PatientName", "PatientID", "StudyInstanceUID"):
            header.get(keyword)
    except Exception as error:  # pydicom's errors have no common type, and their text may quote the patient
        raise UnusableFileError("it cannot be read as DICOM") from error
    return header


def as_frame(path: Path, header: Dataset) -> Frame:
    try:
        if reason := reason_to_skip(header):
            raise UnusableFileError(reason)
        position, directions, spacing = (_numbers(header, keyword, count) for keyword, count in GEOMETRY.items())
        shape, time_s = (int(header.Rows), int(header.Columns)), _time_s(header)
        check_size("it", int(header.get("NumberOfFrames") or 1), *shape)
        counters = [
            float(header.get(key) or 0) for key in ("TemporalPositionIdentifier", "AcquisitionNumber", "InstanceNumber")
        ]
        return Frame(
            path=path,
            header=header,
            shape=shape,
            origin_mm=position * RAS_FROM_LPS,
            steps_mm=directions.reshape(2, 3) * spacing[::-1, None] * RAS_FROM_LPS,
            thickness_mm=float(header.get("SliceThickness") or 0) or None,
            time_s=time_s,
            series_number=int(header.get("SeriesNumber") or 0),
            order=(*counters[:2], time_s or 0, counters[2]),
        )
    except InputError:
        raise
    except Exception as error:  # pydicom parses each value only when it is first used
        raise UnusableFileError("its header is damaged") from error


def _numbers(header: Dataset, keyword: str, count: int) -> np.ndarray:
    numbers = np.array(header.get(keyword) or [], dtype=float).ravel()
    if len(numbers) != count or not np.isfinite(numbers).all():
        raise UnusableFileError(f"it has no valid {keyword}")
    return numbers


def _time_s(header: Dataset) -> float | None:
    with suppress(ValueError):  # anonymisers scramble times, and the usual slice order then stands in
        if time := TM(header.get("AcquisitionTime") or ""):
            return 3600 * time.hour + 60 * time.minute + time.second + time.microsecond / 1e6
    return None
