"""Stacks written as a scanner would write them, for the demo and the tests."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path

from pydicom import Dataset
from pydicom.uid import generate_uid

from dicom_io.series import write_series
from reconstruction.stack import Stack

SINGLE_SHOT_EXAM = {
    "PatientName": "PHANTOM^DEMO",
    "PatientID": "DEMO",
    "PatientSex": "F",
    "StudyID": "1",
    "StudyDescription": "fetal-svr demo",
    "SeriesDescription": "T2 HASTE",
    "BodyPartExamined": "ABDOMENPELVIS",
    "PatientPosition": "HFS",
    "ImageType": ["ORIGINAL", "PRIMARY", "OTHER"],
    "ScanningSequence": "SE",
    "SequenceVariant": "SK",
    "MRAcquisitionType": "2D",
    "RepetitionTime": "1200",
    "EchoTime": "90",
    "EchoTrainLength": 134,
}


def write_exam(stacks: Sequence[Stack], folder: Path, overrides: Mapping[str, object] | None = None) -> list[Path]:
    """One new study with a series for each stack. `overrides` are DICOM attributes by keyword."""
    now = datetime.now()
    study = {"StudyInstanceUID": generate_uid(None), "FrameOfReferenceUID": generate_uid(None)}
    study_time = {"StudyDate": now.strftime("%Y%m%d"), "StudyTime": now.strftime("%H%M%S")}
    attributes = {**SINGLE_SHOT_EXAM, **study, **study_time, **(overrides or {})}
    for number, stack in enumerate(stacks, 1):
        write_series(stack, Dataset(), {"SeriesNumber": number, **attributes}, folder / f"series-{number}")
    return sorted(folder.rglob("*.dcm"))
