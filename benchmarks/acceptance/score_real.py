#!/usr/bin/env python3
"""Score a real exam by a stack that the reconstruction never saw: score_real.py EXAM STACK RESULT.

Each slice of STACK (say stack-6) is registered to the volume and predicted from it through the
slice profile. Prints the median correlation inside the brain, and the volume's sharpness
(its mean gradient a millimetre, in units of that stack's mean intensity).
"""

from __future__ import annotations

import json
import sys
from pathlib import Path

import numpy as np
from common import FWHM, apply, consensus, load, register, rigid, sample
from scipy import ndimage
from scipy.spatial.transform import Rotation


def starting_poses(result: Path, name: str, centre: np.ndarray) -> list[np.ndarray]:
    if not (result / "report.json").exists():
        return [np.eye(4)]
    slices = json.loads((result / "report.json").read_text())["slices"]
    stacks = {s["stack"] for s in slices}
    if name in stacks:
        sys.exit(f"{name} was an input of this reconstruction; leave it out")
    return [
        consensus([np.array(s["volume_from_scanner"]) for s in slices if s["stack"] == n], centre)
        for n in sorted(stacks)
    ]


def score_real(exam: Path, name: str, result: Path) -> dict:
    stack, grid = load(exam / "stacks" / f"{name}.nii.gz")
    mask = load(exam / "masks" / f"{name}.nii.gz")[0] > 0
    pixel_mm = np.linalg.norm(grid[:3, 0])
    mask = ndimage.binary_erosion(mask, np.ones((3, 3, 1)), iterations=round(4 / pixel_mm))
    thickness = json.loads((exam / "stacks" / f"{name}.json").read_text())["SliceThickness"]
    volume, affine = load(result / "volume.nii.gz")
    volume, voxel_mm = np.maximum(volume, 0), np.linalg.norm(affine[:3, 0])
    smooth = ndimage.gaussian_filter(volume, 1.5 / voxel_mm)

    points, values = apply(grid, np.argwhere(mask)), stack[mask]
    centre = points.mean(0)
    rng, poses, one = np.random.default_rng(0), starting_poses(result, name, centre), np.ones(1)
    starts = [
        poses[n % len(poses)]
        @ rigid(Rotation.from_rotvec(rng.normal(0, 12, 3), degrees=True), rng.normal(0, 5, 3), centre)
        for n in range(60)
    ]
    soft = ndimage.gaussian_filter(stack, (1.5 / pixel_mm, 1.5 / pixel_mm, 0))[mask]
    fits = [register(soft[::13], points[None, ::13], one, smooth, affine, start, 40) for start in starts]
    whole = max(fits, key=lambda fit: fit[1])[0]

    offsets = np.linspace(-0.8, 0.8, 7) * thickness
    taps = np.exp(-0.5 * (offsets * FWHM / thickness) ** 2)
    taps /= taps.sum()
    normal, area = grid[:3, 2] / np.linalg.norm(grid[:3, 2]), mask.sum((0, 1))
    correlations, indices = [], np.argwhere(mask)[:, 2]
    for index in np.flatnonzero(area > 0.3 * area.max()):
        slab, observed = points[indices == index] + offsets[:, None, None] * normal, values[indices == index]
        coarse, _ = register(observed, slab[3:4], one, smooth, affine, whole)
        correlations.append(max(register(observed, slab, taps, volume, affine, s)[1] for s in (whole, coarse)))

    at = apply(whole, points)
    slope = sample(ndimage.gaussian_gradient_magnitude(volume, 0.6 / voxel_mm), affine, at) / voxel_mm
    gain = np.polyfit(taps @ sample(volume, affine, apply(whole, points + offsets[:, None, None] * normal)), values, 1)[
        0
    ]
    return {
        "unseen_ncc": round(float(np.median(correlations)), 4),
        "sharpness": round(float(gain * slope.mean() / values.mean()), 4),
    }


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    print(json.dumps(score_real(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))))
