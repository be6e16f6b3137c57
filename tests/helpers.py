import os
import subprocess
import sys
import time
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK
from scipy import ndimage

from reconstruction.simulation.phantom import CYST_MM

REPOSITORY = Path(__file__).parent.parent
PHANTOM_SIZE = 0.8


def system_tool(name):
    """Never from the virtual environment, where pynetdicom's `storescu` would shadow dcmtk's."""
    for folder in [*os.get_exec_path(), "/usr/sbin"]:
        path = Path(folder, name)
        if path.is_file() and not path.is_relative_to(sys.prefix) and not path.read_bytes().startswith(b"#!"):
            return str(path)
    if os.environ.get("CI"):
        pytest.fail(f"{name} is not installed, and in CI no test may skip for that")
    pytest.skip(f"{name} is not installed (Debian: orthanc, dcmtk, dicom3tools, dcm2niix)")


def dciodvfy_errors(path):
    run = subprocess.run([system_tool("dciodvfy"), path], capture_output=True, text=True, errors="replace")
    assert {"MRImage", "SCImage"} & set(run.stderr.splitlines())
    return [line for line in run.stderr.splitlines() if "Error" in line]


def dcentvfy_errors(paths):
    """Whether these objects agree on their patient, study and series."""
    run = subprocess.run([system_tool("dcentvfy"), *paths], capture_output=True, text=True, errors="replace")
    return [line for line in (run.stdout + run.stderr).splitlines() if "Error" in line]


def wait_for(condition, limit_s=240):
    """The limit only ends a hang; no test measures speed."""
    deadline = time.monotonic() + limit_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value


def read_series(folder):
    """Voxels (column, row, slice) and their RAS affine, by SimpleITK, which shares no code with the product."""
    image = SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing(), image.GetOrigin()
    return SimpleITK.GetArrayFromImage(image).T.astype(float), np.diag([-1, -1, 1, 1]) @ affine


def convert_with_dcm2niix(folder, out):
    """Voxels and RAS affine of each image that dcm2niix makes of the folder."""
    out.mkdir(parents=True)
    command = [system_tool("dcm2niix"), "-g", "i", "-b", "n", "-p", "n", "-f", "%s", "-o", out, folder]
    subprocess.run(command, capture_output=True)  # its status also counts the files that hold no image
    return [(image.get_fdata(), image.affine) for image in map(nibabel.load, sorted(out.glob("*.nii")))]


def sample(voxels, affine, points_mm):
    return ndimage.map_coordinates(voxels, np.linalg.solve(affine[:3, :3], (points_mm - affine[:3, 3]).T), order=1)


def left_over_right(voxels, affine):
    """The brightest spot near the phantom's left frontal cyst, over the same on the right."""
    around_mm = PHANTOM_SIZE * np.array(CYST_MM) + np.indices((5, 5, 7)).reshape(3, -1).T - [2, 2, 4]
    smooth = ndimage.gaussian_filter(voxels, 1)
    return sample(smooth, affine, around_mm).mean() / sample(smooth, affine, around_mm * [-1, 1, 1]).mean()
