"""Checks the DICOM layer against real vendor files and other programs. Run it from the repository's root.

python -m benchmarks.dicom_forms vendor FOLDER OUT   # real files: the reading, and geometry beside dcm2niix's
python -m benchmarks.dicom_forms forms EXAM OUT      # one exam through a running node, in each form
"""

from __future__ import annotations

import argparse
import shutil
import sys
import time
import warnings
from pathlib import Path
from unittest.mock import patch

import nibabel
import numpy as np
import pydicom
from pynetdicom import AE

from dicom_io.account import account
from dicom_io.exam import read_exam, survey
from dicom_io.notice import write_notice
from dicom_io.pixels import decode
from dicom_io.sequence import LOCALISER
from tests.dicom.forms import as_enhanced, recode
from tests.dicom.orthanc import rendering_orthanc
from tests.helpers import convert_with_dcm2niix, dcentvfy_errors, dciodvfy_errors, sample

MOST_ERROR_MM, LEAST_CORRELATION = 0.01, 0.98
READINGS = {
    "ge-ssfse-3plane-localizer": ([7, 7, 7], "localiser"),
    "siemens-xa-enhanced-localizer": ([1, 1, 1], "localiser"),
    "ge-classic-se-t2": ([11], "untimed"),
    "siemens-ve-classic-se": ([11], "timed"),
    "siemens-xa-classic-se": ([11], "timed"),
    "siemens-xa-enhanced-se-t2": ([11], "timed"),
    "philips-classic-se": ([11], "untimed"),
    "philips-classic-dynamics": ([9, 9, 9], "untimed"),
    "philips-enhanced-tse": ([12], "untimed"),
}
"""The slices of each stack, and its kind."""
FORMS = ("siemens", "ge", "philips", "enhanced", "rle", "jpeg-lossless", "jpeg-ls", "jpeg-2000")
"""After the three vendors come copies of the first."""


def check_vendor_files(root: Path, out: Path) -> bool:
    passed = True
    for name, (slices, kind) in READINGS.items():
        exam = survey(sorted((root / name).iterdir()))
        told = [stack for series in account(exam)["series"] for stack in series["stacks"]]
        kinds = {"localiser" if s["reason"] == LOCALISER else "timed" if s["timed"] else "untimed" for s in told}
        right = ([stack["slices"] for stack in told], kinds, exam.stacks) == (slices, {kind}, ())
        runs = [run for series in exam.series for run in series.runs.values()]
        stored = decode({frame.path: frame.header for run in runs for frame in run.frames})
        given = _one_file_a_frame(runs[0].frames[0].path, out / f"{name}-frames") if slices[0] == 1 else root / name
        volumes = [
            (volume, affine)
            for voxels, affine in convert_with_dcm2niix(given, out / name)
            for volume in np.moveaxis(voxels.reshape(*voxels.shape[:3], -1), -1, 0)
        ]
        error_mm = max(min(_error_mm(run.as_stack(name, stored), *volume) for volume in volumes) for run in runs)
        errors = dciodvfy_errors(write_notice(runs[0].frames[0].header, "Test", [], out / name, 1))
        print(f"{name:31} {slices} {kind}: {right}; {error_mm:.5f} mm from dcm2niix; {len(errors)} errors in a notice")
        passed &= right and error_mm <= MOST_ERROR_MM and not errors
    return passed


def _one_file_a_frame(path: Path, folder: Path) -> Path:
    """dcm2niix packs the frames of one file into one volume, even where it warns that they are not parallel."""
    folder.mkdir()
    for index, pixels in enumerate(pydicom.dcmread(path).pixel_array):
        single = pydicom.dcmread(path)
        single.PerFrameFunctionalGroupsSequence = [single.PerFrameFunctionalGroupsSequence[index]]
        single.NumberOfFrames, single.PixelData, single.SeriesNumber = 1, pixels.tobytes(), index + 1
        single.SeriesInstanceUID = single.SOPInstanceUID = pydicom.uid.generate_uid()
        single.save_as(folder / f"{index}.dcm")
    return folder


def _error_mm(stack, voxels: np.ndarray, affine: np.ndarray) -> float:
    """The furthest that a pixel lies from its voxel; infinite unless each voxel holds its pixel's value."""
    points_mm = stack.scanner_from_pixel(*np.indices(stack.pixels.shape).reshape(3, -1))
    nearest = np.round(nibabel.affines.apply_affine(np.linalg.inv(affine), points_mm)).astype(int)
    inside = ((nearest >= 0) & (nearest < voxels.shape)).all()
    if not inside or not np.allclose(voxels[tuple(nearest.T)], stack.pixels.ravel(), rtol=1e-4):
        return np.inf
    return float(np.linalg.norm(nibabel.affines.apply_affine(affine, nearest) - points_mm, axis=1).max())


def check_forms(exam: Path, out: Path, forms: list[str]) -> bool:
    passed = True
    with rendering_orthanc(out / "orthanc") as render:
        for form in forms:
            _round_trip(exam, out / form, form)
            started = time.perf_counter()
            read_exam(sent := sorted((out / form / "sent").rglob("*.dcm")))
            read_s, received = time.perf_counter() - started, sorted((out / form / "pacs").iterdir())
            errors = dcentvfy_errors(received) + [error for path in received for error in dciodvfy_errors(path)]
            rendered = sum(render(path).size > 0 for path in received)
            correlation = _correlation(out / forms[0] / "volume.nii.gz", out / form / "volume.nii.gz")
            print(
                f"{form:14} correlation {correlation:.4f}; {len(sent)} files read in {read_s:.2f} s; "
                f"{len(received)} objects, {len(errors)} errors, {rendered} rendered by Orthanc",
                flush=True,
            )
            passed &= correlation >= LEAST_CORRELATION and not errors
    return passed


def _round_trip(exam: Path, out: Path, form: str) -> None:
    """The acceptance script's own; for a copy, its scanner recodes the files and offers their syntax."""
    sys.path.insert(0, str(Path(__file__).parent / "acceptance"))
    import round_trip
    from to_dicom import VENDORS, to_dicom

    def write_copy(exam: Path, sent: Path, vendor: str) -> None:
        to_dicom(exam, sent, vendor)
        for folder in sorted(sent.iterdir()):
            paths = sorted(folder.iterdir())
            if form == "enhanced":
                as_enhanced([pydicom.dcmread(path) for path in paths]).save_as(
                    f"{folder}.dcm", enforce_file_format=True
                )
                shutil.rmtree(folder)
            elif form not in VENDORS:
                for path in paths:
                    recode(path, form)

    class Scanner(AE):
        def add_requested_context(self, *_: object) -> None:
            first = pydicom.dcmread(next((out / "sent").rglob("*.dcm")))
            super().add_requested_context(first.SOPClassUID, first.file_meta.TransferSyntaxUID)

    with patch.multiple(round_trip, to_dicom=write_copy, AE=Scanner):
        command = [sys.executable, "-m", "pacs_node"]
        outcome = round_trip.round_trip(exam, out, command, form if form in VENDORS else "siemens")
    if not outcome["same_patient_and_study"]:
        raise SystemExit(f"the {form} volume reached PACS in another study")


def _correlation(first: Path, second: Path) -> float:
    """Over the first volume's head, at equal coordinates and with no registration."""
    one, other = nibabel.load(first), nibabel.load(second)
    head = np.argwhere(one.get_fdata() > 0)
    values = sample(other.get_fdata(), other.affine, nibabel.affines.apply_affine(one.affine, head))
    return float(np.corrcoef(one.get_fdata()[tuple(head.T)], values)[0, 1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=["vendor", "forms"])
    parser.add_argument("source", type=Path)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=FORMS, help="each is compared with the first")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    (folder := options.out.resolve()).mkdir(parents=True)
    if options.check == "vendor":
        sys.exit(not check_vendor_files(options.source, folder))
    sys.exit(not check_forms(options.source, folder, options.forms))
