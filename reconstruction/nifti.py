"""NIfTI stacks, masks and volumes, with BIDS sidecars."""

from __future__ import annotations

import glob
import json
import math
import zlib
from pathlib import Path

import nibabel
import numpy as np

from reconstruction.errors import InputError
from reconstruction.stack import Stack, check_size

SUFFIXES = (".nii.gz", ".nii")
SAME_PLACE_MM = 0.1
"""A mask's affine may differ from its stack's by rounding alone."""


def is_nifti(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def stem(path: Path) -> str:
    return path.name[: path.name.lower().rindex(".nii")]


def read_array(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """A 3D array and its affine in millimetres."""
    try:
        image = nibabel.load(path)
        if not isinstance(image, nibabel.Nifti1Image) or len(image.shape) < 3 or math.prod(image.shape[3:]) > 1:
            raise InputError(f"{path.name} is not one 3D image; give each stack a file of its own.")
        if not (image.header["sform_code"] or image.header["qform_code"]):
            raise InputError(
                f"{path.name} states no orientation, so left and right are unknown; convert it again from DICOM."
            )
        check_size(path.name, image.shape[2], image.shape[1], image.shape[0])
        data = image.get_fdata(dtype=np.float32).reshape(image.shape[:3])
    except (
        OSError,
        EOFError,
        ValueError,
        zlib.error,
        nibabel.filebasedimages.ImageFileError,
        nibabel.spatialimages.HeaderDataError,
    ) as error:
        raise InputError(f"{path.name} cannot be read as NIfTI ({error}); copy or convert it again.") from error
    unit_mm = {"meter": 1000.0, "micron": 0.001}.get(image.header.get_xyzt_units()[0], 1.0)
    return np.nan_to_num(data, posinf=0, neginf=0), np.diag([unit_mm] * 3 + [1]) @ image.affine


def read_stack(path: Path) -> Stack:
    """Slices run along the third axis. Without a sidecar they are taken to be as thick as they are far apart."""
    if not is_nifti(path):
        raise InputError(f"{path.name} is not a NIfTI file; its name must end in .nii or .nii.gz.")
    data, affine = read_array(path)
    sidecars = sorted(path.parent.glob(f"{glob.escape(stem(path))}.[jJ][sS][oO][nN]"))
    thickness_mm, times_s = _read_sidecar(sidecars[-1], data.shape[2]) if sidecars else (None, None)
    return Stack(
        name=stem(path),
        pixels=np.ascontiguousarray(data.T),
        origins_mm=affine[:3, 3] + np.arange(data.shape[2])[:, None] * affine[:3, 2],
        steps_mm=affine[:3, :2].T,
        thickness_mm=thickness_mm or float(np.linalg.norm(affine[:3, 2])),
        times_s=times_s,
    )


def read_mask(path: Path, stack: Stack) -> np.ndarray:
    if not path.is_file():
        raise InputError(f"{stack.name} has no mask: expected {path}. Add it, or give no masks at all.")
    data, affine = read_array(path)
    if data.T.shape != stack.pixels.shape or not np.allclose(affine, affine_of(stack), atol=SAME_PLACE_MM):
        raise InputError(f"The mask {path.name} does not lie on the grid of its stack; resample it to the stack.")
    return np.ascontiguousarray(data.T > 0)


def affine_of(stack: Stack) -> np.ndarray:
    """For an evenly spaced stack."""
    count, affine = len(stack.pixels), np.eye(4)
    step_mm = (
        (stack.origins_mm[-1] - stack.origins_mm[0]) / (count - 1) if count > 1 else stack.normal * stack.thickness_mm
    )
    affine[:3] = np.column_stack([*stack.steps_mm, step_mm, stack.origins_mm[0]])
    return affine


def write(path: Path, data: np.ndarray, affine: np.ndarray, description: str = "") -> None:
    """Real numbers are stored as scaled 16-bit ones, which is finer than any scanner's noise."""
    image = nibabel.Nifti1Image(data, affine, dtype=np.int16 if data.dtype.kind == "f" else data.dtype)
    image.set_qform(affine, "aligned")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = description
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(image, path)


def _read_sidecar(path: Path, slices: int) -> tuple[float | None, np.ndarray | None]:
    try:
        fields = dict(json.loads(path.read_bytes()))
        thickness, timing = fields.get("SliceThickness"), fields.get("SliceTiming")
        thickness_mm = None if thickness is None else float(thickness)
        times_s = np.array(timing, dtype=float) if timing else None
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path.name} is not a valid BIDS sidecar ({error}); correct or remove it.") from error
    if thickness_mm is not None and not 0 < thickness_mm < math.inf:
        raise InputError(f"SliceThickness in {path.name} must be a positive number of millimetres.")
    if times_s is not None and (times_s.shape != (slices,) or not np.isfinite(times_s).all()):
        raise InputError(f"SliceTiming in {path.name} must hold one time for each of the {slices} slices.")
    backwards = fields.get("SliceEncodingDirection") == "k-"
    return thickness_mm, times_s[::-1] if backwards and times_s is not None else times_s
