"""Scores the brain masks against those of real exams, each a folder with `stacks` and `masks`."""

import argparse
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage

from reconstruction import nifti
from reconstruction.masking.finder import find_brain
from reconstruction.models import Models, load_models
from reconstruction.orientation import group_by_orientation
from reconstruction.pipeline import reconstruct
from reconstruction.stack import Stack

INNER_MM = 5.0
"""This far inside a mask that takes in the skull lies brain."""


def masks_of(stacks: list[Stack], models: Models) -> list[np.ndarray]:
    """As the product writes them or, where one plane allows no volume, as the finder gives them."""
    if max(group_by_orientation(stacks)):
        return list(reconstruct(stacks, models).masks.values())
    with torch.no_grad():
        return find_brain(stacks, models.finder, models.outliner, models.device).masks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exams", nargs="+", type=Path)
    parser.add_argument("--weights", type=Path, help="networks that were trained with these subjects held out")
    options = parser.parse_args()
    models = load_models(weights=options.weights)
    print("exam", "dice", "inner_part_found", "empty_slices_marked", sep="\t")
    for exam in options.exams:
        paths = sorted((exam / "stacks").glob("*.nii*"))
        stacks, counts = [nifti.read_stack(path) for path in paths], np.zeros(6)
        for path, stack, found in zip(paths, stacks, masks_of(stacks, models), strict=True):
            given = nifti.read_mask(exam / "masks" / path.name, stack)
            inner = ndimage.distance_transform_edt(given, stack.voxel_mm) > INNER_MM
            empty = ~given.any((1, 2))
            overlap, sizes, marked = 2 * (found & given).sum(), found.sum() + given.sum(), found[empty].any((1, 2))
            counts += overlap, sizes, (found & inner).sum(), inner.sum(), marked.sum(), empty.sum()
        shares = f"{counts[0] / counts[1]:.3f}", f"{counts[2] / counts[3]:.3f}"
        print(exam.name, *shares, f"{counts[4]:.0f} of {counts[5]:.0f}", sep="\t", flush=True)


if __name__ == "__main__":
    main()
