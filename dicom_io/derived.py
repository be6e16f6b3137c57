"""A reconstructed volume as derived MR series in the source study."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.uid import generate_uid

from dicom_io.exam import Exam
from dicom_io.planes import PLANES, Plane, cut
from dicom_io.series import decimals, write_series
from reconstruction import RESEARCH_USE, __version__
from reconstruction.result import Reconstruction

COPIED = (
    "SpecificCharacterSet",
    "PatientName",
    "PatientID",
    "IssuerOfPatientID",
    "PatientBirthDate",
    "PatientSex",
    "PatientAge",
    "StudyInstanceUID",
    "StudyID",
    "StudyDate",
    "StudyTime",
    "StudyDescription",
    "AccessionNumber",
    "ReferringPhysicianName",
    "InstitutionName",
    "MagneticFieldStrength",
    "RepetitionTime",
    "EchoTime",
    "EchoTrainLength",
)
"""Nothing else of the source reaches the output. Its character set is kept, since the PACS already reads that one."""
FIRST_SERIES_NUMBER = 9000
STORED_WHITE = 2000
"""MR has no absolute scale, so every volume gets one window."""


def write_derived(
    result: Reconstruction, exam: Exam, folder: Path, planes: Sequence[Plane] = PLANES, version: int = 1
) -> None:
    """One folder for each plane. Every call makes new UIDs."""
    sources = [exam.headers[placed.stack.name] for placed in result.used]
    volume, verdict = result.volume, result.verdict
    shared_frame = sources[0].get("FrameOfReferenceUID") if volume.axes == "scanner" else None
    centre, width = decimals([STORED_WHITE / 2, STORED_WHITE])
    attributes = {keyword: sources[0][keyword].value for keyword in COPIED if keyword in sources[0]} | {
        "FrameOfReferenceUID": shared_frame or generate_uid(None),
        "ImageType": ["DERIVED", "SECONDARY", "MPR"],
        "ScanningSequence": "SE",
        "SequenceVariant": "NONE",
        "MRAcquisitionType": "3D",
        "BodyPartExamined": "BRAIN",
        "WindowCenter": centre,
        "WindowWidth": width,
        "SoftwareVersions": [__version__, *(f"{name} {digest}" for name, digest in result.models.items())],
        "DerivationDescription": f"Reconstructed from {len(sources)} stacks, in {volume.axes} axes. {RESEARCH_USE}",
        "ImageComments": " ".join([RESEARCH_USE, f"Verdict: {verdict.grade}.", *verdict.reasons]),
        "RelatedSeriesSequence": _references(sources),
    }
    warning = "" if verdict.grade == "pass" else f"{verdict.grade.upper()} "
    scale = np.float32(STORED_WHITE / max(volume.white, 1e-6))
    for plane in planes:
        name = plane if volume.axes == "fetal" else f"maternal {plane}"
        described = attributes | {"SeriesDescription": f"{warning}Fetal brain SVR {name} v{version} (research)"}
        write_series(
            cut(volume, plane, scale),
            FIRST_SERIES_NUMBER + 10 * version + PLANES.index(plane) + 1,
            described,
            folder / plane,
        )


def _references(sources: Sequence[Dataset]) -> list[Dataset]:
    references = []
    for study, series in sorted(
        {(source.get("StudyInstanceUID", ""), source.get("SeriesInstanceUID", "")) for source in sources}
    ):
        item = Dataset()
        item.StudyInstanceUID, item.SeriesInstanceUID, item.PurposeOfReferenceCodeSequence = study, series, []
        references.append(item)
    return references
