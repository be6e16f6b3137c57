"""The slices of one MR file, from its header alone."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.filereader import read_file_meta_info
from pydicom.uid import DeflatedExplicitVRLittleEndian
from pydicom.valuerep import DT, TM

from dicom_io.enhanced import FrameAttributes, frames_of
from dicom_io.identity import IDENTITY
from dicom_io.patient import SEX_AND_AGE
from dicom_io.sequence import DAMAGED_HEADER, UnusableFileError, check_frames, reason_to_skip_frame
from reconstruction.stack import MOST_PIXELS, MOST_SIDE

__all__ = ["RAS_FROM_LPS", "Frame", "UnusableFileError", "read_frames", "read_header"]

RAS_FROM_LPS = np.array([-1.0, -1.0, 1.0])
"""As factors. It is its own inverse."""
GEOMETRY = {"ImagePositionPatient": 3, "ImageOrientationPatient": 6, "PixelSpacing": 2}
PARSED_AT_ONCE = (*IDENTITY, *SEX_AND_AGE, "SOPInstanceUID", "ImageType", "LossyImageCompression")
"""pydicom parses lazily. Damage to these must show while it still costs only the file."""
UNIT_TOLERANCE = 0.01
"""Direction cosines that are further than this from unit vectors at right angles were not merely rounded."""


@dataclass(frozen=True, eq=False)
class Frame:
    path: Path
    index: int
    """Within its file."""
    header: Dataset
    shape: tuple[int, int]
    origin_mm: np.ndarray
    steps_mm: np.ndarray
    """As in `Stack`."""
    thickness_mm: float | None
    time_s: float | None
    """Since midnight."""
    slope: float
    intercept: float
    repeat: tuple[float, float, float]
    """What may tell the repeats of one position apart: temporal position, echo time and acquisition number."""
    instance: float
    reason: str | None
    """Why it is no input, whatever the rest of its series holds."""


def read_header(path: Path) -> Dataset:
    """Pixels stay on disk until they are asked for."""
    try:
        if read_file_meta_info(path).get("TransferSyntaxUID") != DeflatedExplicitVRLittleEndian:
            header = pydicom.dcmread(path, defer_size=4096)
            for keyword in PARSED_AT_ONCE:
                header.get(keyword)
            return header
    except Exception as error:  # pydicom's errors have no common type, and their text may quote the patient
        raise UnusableFileError("it cannot be read as DICOM") from error
    raise UnusableFileError("it is deflated, which hides its size; `dcmconv +te` unpacks it")


def read_frames(path: Path, header: Dataset) -> list[Frame]:
    try:
        if "PixelData" not in header:
            raise UnusableFileError("it has no pixel data, and may have been cut short")
        count, shape = check_frames(header), (int(header.Rows), int(header.Columns))
        if max(shape) > MOST_SIDE or count * shape[0] * shape[1] > MOST_PIXELS:
            raise UnusableFileError(
                f"it is too large: the limits are {MOST_SIDE} pixels a side and {MOST_PIXELS:,} pixels in a file"
            )
        return [_as_frame(path, index, shape, frame) for index, frame in enumerate(frames_of(header))]
    except UnusableFileError:
        raise
    except Exception as error:  # pydicom parses each value only when it is first used
        raise UnusableFileError(DAMAGED_HEADER) from error


def _as_frame(path: Path, index: int, shape: tuple[int, int], frame: FrameAttributes) -> Frame:
    position, cosines, spacing = (_numbers(frame, keyword, count) for keyword, count in GEOMETRY.items())
    directions = cosines.reshape(2, 3)
    if np.abs(directions @ directions.T - np.eye(2)).max() > UNIT_TOLERANCE:
        raise UnusableFileError("it has no valid ImageOrientationPatient")
    if spacing.min() <= 0:  # a negative one would mirror the slice
        raise UnusableFileError("it has no valid PixelSpacing")
    slope, intercept = float(frame.get("RescaleSlope") or 1), float(frame.get("RescaleIntercept") or 0)
    if not np.isfinite([slope, intercept]).all():
        raise UnusableFileError("it has no valid rescale")
    return Frame(
        path=path,
        index=index,
        header=frame.header,
        shape=shape,
        origin_mm=position * RAS_FROM_LPS,
        steps_mm=directions * spacing[::-1, None] * RAS_FROM_LPS,
        thickness_mm=round(max(_optional(frame, "SliceThickness"), 0), 3) or None,
        time_s=_time_s(frame),
        slope=slope,
        intercept=intercept,
        repeat=(
            _optional(frame, "TemporalPositionIndex", "TemporalPositionIdentifier"),
            _optional(frame, "EffectiveEchoTime", "EchoTime"),
            _optional(frame, "FrameAcquisitionNumber", "AcquisitionNumber"),
        ),
        instance=_optional(frame, "InstanceNumber"),
        reason=reason_to_skip_frame(frame),
    )


def _numbers(frame: FrameAttributes, keyword: str, count: int) -> np.ndarray:
    numbers = np.array(frame.get(keyword) or [], dtype=float).ravel()
    if len(numbers) != count or not np.isfinite(numbers).all():
        raise UnusableFileError(f"it has no valid {keyword}")
    return numbers


def _optional(frame: FrameAttributes, *keywords: str) -> float:
    """0 for a number that is absent or malformed, since a slice is usable without it."""
    with suppress(TypeError, ValueError, OverflowError):
        if np.isfinite(number := float(frame.get(*keywords))):
            return number
    return 0.0


def _time_s(frame: FrameAttributes) -> float | None:
    with suppress(TypeError, ValueError):  # anonymisers scramble times, and the usual slice order then stands in
        own, of_day = frame.get("FrameAcquisitionDateTime"), frame.get("AcquisitionTime")
        if time := TM(of_day) if of_day and not own else DT(own or frame.get("AcquisitionDateTime") or ""):
            return 3600 * time.hour + 60 * time.minute + time.second + time.microsecond / 1e6
    return None
