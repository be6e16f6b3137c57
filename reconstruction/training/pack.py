"""Packs folders of NIfTI files into the one file that training reads."""

from __future__ import annotations

from pathlib import Path

import nibabel
import numpy as np
import torch
from scipy import ndimage

from reconstruction import nifti
from reconstruction.errors import InputError
from reconstruction.training.data import VOXEL_MM, RealStack, keeps_its_signal

PIXEL_MM = 1.0
"""Finer stacks are stored at this size, which is finer than any network looks."""


def pack(brains: Path, exams: Path | None, out: Path) -> None:
    """`brains` holds brain-only volumes in standard pose; `exams` holds SUBJECT/stacks and SUBJECT/masks."""
    arrays = {f"brain/{nifti.stem(path)}": _bytes(read_brain(path)) for path in find_brains(brains)}
    for mask_path in sorted(exams.glob("*/masks/*.nii*")) if exams else []:
        subject = mask_path.parent.parent
        for part, array in _pack_stack(subject / "stacks" / mask_path.name, mask_path).items():
            arrays[f"{part}/{subject.name}/{nifti.stem(mask_path)}"] = array
    out.parent.mkdir(parents=True, exist_ok=True)
    with out.with_suffix(".partial").open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)
    out.with_suffix(".partial").replace(out)


def find_brains(named: Path) -> list[Path]:
    """One file, or those in a folder, less label maps."""
    found = [path for path in (sorted(named.iterdir()) if named.is_dir() else [named]) if nifti.is_nifti(path)]
    if not (paths := [path for path in found if not nifti.stem(path).endswith(("_labels", "_dseg"))]):
        raise InputError(f"{named} holds no NIfTI brain.")
    return paths


def read_brain(path: Path) -> np.ndarray:
    """From 0 to 1, at the training voxel size, with axes that run right, anterior and superior."""
    image = nibabel.as_closest_canonical(nibabel.Nifti1Image(*nifti.read_array(path)))
    volume = ndimage.zoom(image.get_fdata(), np.array(image.header.get_zooms()) / VOXEL_MM, order=1)
    if volume.max() <= 0:
        raise InputError(f"{path.name} is empty; remove it.")
    return volume / volume.max()


def _pack_stack(path: Path, mask_path: Path) -> dict[str, np.ndarray]:
    stack = nifti.read_stack(path)
    mask = nifti.read_mask(mask_path, stack)
    lit = keeps_its_signal(stack.pixels, mask)
    images, masks = (torch.from_numpy(array[lit]).float() for array in (stack.pixels, mask))
    real = RealStack(stack.name, images, masks, stack.voxel_mm).at(max(PIXEL_MM, *stack.pixel_mm))
    images = real.images.clamp(min=0) / real.images.max()
    return {"images": _bytes(images.sqrt().numpy()), "masks": _bytes(real.masks.numpy()), "voxel_mm": real.voxel_mm}


def _bytes(unit: np.ndarray) -> np.ndarray:
    return np.round(255 * unit.clip(0, 1)).astype(np.uint8)
