"""What every object that we write says of its patient, its study, its sources and its maker."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Sequence
from copy import copy

from pydicom import Dataset, config
from pydicom.uid import UID
from pydicom.valuerep import validate_value

from dicom_io.encoding import as_dataset
from dicom_io.outputs import series_number
from reconstruction import RESEARCH_USE

IDENTITY = (
    "SpecificCharacterSet",
    "PatientName",
    "PatientID",
    "IssuerOfPatientID",
    "StudyInstanceUID",
    "StudyID",
    "AccessionNumber",
)
"""A PACS files by these, so they are copied even where they break the standard. It already reads the character set."""
CONTEXT = (
    "PatientBirthDate",
    "PatientSex",
    "PatientAge",
    "StudyDate",
    "StudyTime",
    "StudyDescription",
    "ReferringPhysicianName",
    "InstitutionName",
)
"""Copied only where they are valid."""
MOST_DESCRIPTION, MOST_COMMENT = 64, 10240
"""The lengths of the value representations LO and LT."""


def inherited(source: Dataset) -> Dataset:
    """Only what the two lists name, so that nothing of the source reaches the output unseen."""
    attributes = valid_copies(source, CONTEXT)
    for keyword in IDENTITY:
        if keyword in source:
            attributes.add(copy(source[keyword]))
    if attributes.get("PatientSex") not in ("F", "M", "O"):
        attributes.PatientSex = None
    return attributes


def valid_copies(source: Dataset, keywords: Iterable[str]) -> Dataset:
    copies = Dataset()
    for keyword in keywords:
        try:
            element = source[keyword]
            validate_value(element.VR, str(element.value), config.RAISE)
        except Exception:  # absent, invalid, or damaged: pydicom parses each value only when it is first used
            continue
        blanked_year = element.VR == "DA" and not str(element.value).startswith(("1", "2"))  # anonymisers write 0001
        if element.VM == 1 and not blanked_year:
            copies.add(copy(element))
    return copies


def labels(kind: str, name: str, version: int, comments: Sequence[str], warning: str = "") -> dict[str, object]:
    """The warning leads, since series lists cut descriptions short."""
    ending = f" v{version} (research)"
    start = f"{warning} Fetal brain SVR {name}".strip()[: MOST_DESCRIPTION - len(ending)]
    return {
        "SeriesNumber": series_number(kind, version),
        "SeriesDescription": start + ending,
        "ImageComments": _as_ascii(" ".join([RESEARCH_USE, f"Version {version}.", *comments]))[:MOST_COMMENT],
    }


def references(images: Sequence[Dataset]) -> dict[str, object]:
    """To these images and to their series. An invalid UID would make our own object invalid, so it is left out."""
    series = _items(images, {"StudyInstanceUID": "StudyInstanceUID", "SeriesInstanceUID": "SeriesInstanceUID"})
    for item in series:
        item.PurposeOfReferenceCodeSequence = []
    instances = _items(images, {"SOPClassUID": "ReferencedSOPClassUID", "SOPInstanceUID": "ReferencedSOPInstanceUID"})
    found = {"RelatedSeriesSequence": series, "SourceImageSequence": instances}
    return {keyword: items for keyword, items in found.items() if items}


def _items(images: Sequence[Dataset], item_from_image: dict[str, str]) -> list[Dataset]:
    items = []
    for uids in dict.fromkeys(tuple(str(image.get(key) or "") for key in item_from_image) for image in images):
        if all(UID(uid, config.IGNORE).is_valid for uid in uids):
            items.append(as_dataset(dict(zip(item_from_image.values(), uids, strict=True))))
    return items


def _as_ascii(text: str) -> str:
    """Our words go out in the source's character set, and ASCII is all that those have in common."""
    plain = unicodedata.normalize("NFKD", text.replace("°", " degrees")).encode("ascii", "ignore").decode()
    return " ".join(plain.split())
