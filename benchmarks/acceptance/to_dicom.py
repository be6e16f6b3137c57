#!/usr/bin/env python3
"""Write an exam's NIfTI stacks as a scanner's classic MR series: to_dicom.py EXAM OUT [--vendor NAME]."""

from __future__ import annotations

import argparse
import json
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from common import load
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid
from pydicom.valuerep import format_number_as_ds

LPS_FROM_RAS = np.diag([-1.0, -1, 1, 1])
VENDORS = {
    "siemens": {
        "Manufacturer": "SIEMENS",
        "SeriesDescription": "T2_haste_3mm",
        "SequenceName": "*h2d1_224",
        "SequenceVariant": ["SK", "SP", "OSP"],
        "ScanOptions": "PFP",
        "EchoTrainLength": 134,
        "ImageType": ["ORIGINAL", "PRIMARY", "M", "NORM", "DIS2D"],
    },
    "ge": {
        "Manufacturer": "GE MEDICAL SYSTEMS",
        "SeriesDescription": "FETAL BRAIN T2",
        "SequenceVariant": "SK",
        "ScanOptions": ["FAST_GEMS", "SS_GEMS", "SEQ_GEMS", "PFP"],
        "EchoTrainLength": 1,
        "ImageType": ["ORIGINAL", "PRIMARY", "OTHER"],
    },
    "philips": {
        "Manufacturer": "Philips",
        "SeriesDescription": "T2W_SSh_TSE",
        "SequenceVariant": "SK",
        "ScanOptions": "PFP",
        "EchoTrainLength": 92,
        "ImageType": ["ORIGINAL", "PRIMARY", "M_SE", "M", "SE"],
        "RescaleSlope": "1.31",
        "RescaleIntercept": "0",
    },
}
EXAM = {
    "SpecificCharacterSet": "ISO_IR 192",
    "PatientName": "Müller^Zoë",
    "PatientID": "TEST-0001",
    "PatientSex": "F",
    "PatientBirthDate": "19900101",
    "StudyDate": "20200101",
    "StudyTime": "100000",
    "StudyID": "1",
    "AccessionNumber": "A0001",
    "ReferringPhysicianName": "",
    "StudyDescription": "MR FETAL",
    "Modality": "MR",
    "BodyPartExamined": "ABDOMENPELVIS",
    "PatientPosition": "HFS",
    "PositionReferenceIndicator": "",
    "ScanningSequence": "SE",
    "MRAcquisitionType": "2D",
    "EchoTime": "90",
    "RepetitionTime": "1200",
    "MagneticFieldStrength": "1.5",
    "SOPClassUID": MRImageStorage,
}


def decimals(values: np.ndarray) -> list[str]:
    return [format_number_as_ds(round(float(value), 6)) for value in values]


def to_dicom(exam: Path, out: Path, vendor: str = "siemens") -> None:
    """Only Siemens records each slice's own time; GE stores signed pixels; Philips numbers slices backwards."""
    study = EXAM | VENDORS[vendor] | {"StudyInstanceUID": generate_uid(), "FrameOfReferenceUID": generate_uid()}
    for number, path in enumerate(sorted((exam / "stacks").glob("*.nii.gz")), 1):
        name = path.name.removesuffix(".nii.gz")
        sidecar = json.loads(path.with_name(f"{name}.json").read_text())
        stack, affine = load(path)
        affine, count = LPS_FROM_RAS @ affine, stack.shape[2]
        spacing = np.linalg.norm(affine[:3, :3], axis=0)
        timing = sidecar.get("SliceTiming") or 1.2 * np.argsort([*range(0, count, 2), *range(1, count, 2)])
        series_uid = generate_uid()
        (out / name).mkdir(parents=True, exist_ok=True)
        for index in range(count):
            acquired = datetime(2020, 1, 1, 10, number) + timedelta(seconds=timing[index] if vendor == "siemens" else 0)
            image = Dataset()
            image.file_meta = FileMetaDataset()
            image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
            image.update(
                study
                | {
                    "SeriesInstanceUID": series_uid,
                    "SeriesNumber": number + 1,
                    "SOPInstanceUID": generate_uid(),
                    "InstanceNumber": count - index if vendor == "philips" else index + 1,
                    "AcquisitionTime": acquired.strftime("%H%M%S.%f"),
                    "ImagePositionPatient": decimals((affine @ [0, 0, index, 1])[:3]),
                    "ImageOrientationPatient": decimals((affine[:3, :2] / spacing[:2]).T.ravel()),
                    "PixelSpacing": decimals(spacing[[1, 0]]),
                    "SliceThickness": str(sidecar["SliceThickness"]),
                    "SpacingBetweenSlices": decimals(spacing)[2],
                }
            )
            pixels = np.maximum(stack[:, :, index].T, 0).astype(np.int16 if vendor == "ge" else np.uint16)
            image.set_pixel_data(np.ascontiguousarray(pixels), "MONOCHROME2", 16, generate_instance_uid=False)
            image.save_as(out / name / f"{index:03}.dcm", enforce_file_format=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exam", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--vendor", choices=VENDORS, default="siemens")
    arguments = parser.parse_args()
    to_dicom(arguments.exam, arguments.out, arguments.vendor)
