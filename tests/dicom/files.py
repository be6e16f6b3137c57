"""Scanner files made with pydicom alone, so that the reader is not tested against the product's own writer."""

import numpy as np
from pydicom import Dataset
from pydicom.uid import MRImageStorage, generate_uid

HEADER = {
    "SOPClassUID": MRImageStorage,
    "PatientName": "Test^Mother",
    "PatientID": "1",
    "StudyInstanceUID": "1.2.3",
    "FrameOfReferenceUID": "1.2.4",
    "Modality": "MR",
    "ImageType": ["ORIGINAL", "PRIMARY", "M"],
    "ScanningSequence": "SE",
    "SequenceName": "*h2d1_224",
    "EchoTime": 90,
    "SliceThickness": 3,
    "PixelSpacing": [2.0, 1.0],
    "ImageOrientationPatient": [0, 1, 0, 0, 0, -1],
}


def pixels_at(position, repeat=0):
    return (100 * position + 7 * repeat + np.arange(24 * 32).reshape(24, 32) % 90).astype(np.uint16)


def image(position=0, series=1, repeat=0, **attributes):
    """Sagittal, 4 mm apart, starting 10 mm to the mother's left. An attribute of None is left out."""
    dataset = Dataset()
    identity = {"SOPInstanceUID": generate_uid(), "SeriesInstanceUID": f"1.2.5.{series}", "SeriesNumber": series}
    values = HEADER | identity | {"ImagePositionPatient": [10 + 4 * position, 20, 30]} | attributes
    dataset.update({keyword: value for keyword, value in values.items() if value is not None})
    dataset.set_pixel_data(pixels_at(position, repeat), "MONOCHROME2", 16, generate_instance_uid=False)
    return dataset


def save(folder, datasets):
    paths = [folder / f"{number}.dcm" for number in range(len(datasets))]
    for dataset, path in zip(datasets, paths, strict=True):
        dataset.save_as(path, enforce_file_format=True)
    return paths


def series(count=8, **attributes):
    return [image(position, **attributes) for position in range(count)]
