"""Saves the images of one series. What they share is encoded once, since encoding is most of the cost of writing."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pydicom import DataElement, Dataset
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element, write_file_meta_info
from pydicom.uid import generate_uid

PREAMBLE = bytes(128) + b"DICM"


def as_dataset(by_keyword: Mapping[str, object]) -> Dataset:
    dataset = Dataset()
    for keyword, value in by_keyword.items():
        setattr(dataset, keyword, value)
    return dataset


def save_images(shared: Dataset, images: Iterable[Sequence[DataElement]], folder: Path) -> list[Path]:
    """Each file holds `shared`, one image's own elements, a new UID and its number, in Explicit VR Little Endian."""
    character_set = shared.get("SpecificCharacterSet")
    common = _encoded(shared, character_set)
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, own in enumerate(images, 1):
        uid = shared.file_meta.MediaStorageSOPInstanceUID = generate_uid(None)
        names = [DataElement("SOPInstanceUID", "UI", uid), DataElement("InstanceNumber", "IS", number)]
        elements = common | _encoded([*own, *names], character_set)
        meta = DicomBytesIO()
        write_file_meta_info(meta, shared.file_meta)
        paths.append(folder / f"{number:04}.dcm")
        paths[-1].write_bytes(b"".join([PREAMBLE, meta.getvalue(), *(elements[tag] for tag in sorted(elements))]))
    return paths


def _encoded(elements: Iterable[DataElement], character_set: str | list[str] | None) -> dict[int, bytes]:
    encoded = {}
    for element in elements:
        buffer = DicomBytesIO()
        buffer.is_little_endian, buffer.is_implicit_VR = True, False
        write_data_element(buffer, element, character_set)
        encoded[int(element.tag)] = buffer.getvalue()
    return encoded
