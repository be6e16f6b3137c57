"""Rigid geometry and NIfTI helpers for the acceptance scripts. All coordinates are RAS mm."""

from __future__ import annotations

from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

FWHM = 2.3548


def load(path: Path) -> tuple[np.ndarray, np.ndarray]:
    image = nib.load(path)
    return np.squeeze(image.get_fdata(dtype=np.float32)), image.affine


def save(path: Path, data: np.ndarray, affine: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    image = nib.Nifti1Image(data, affine)
    image.set_qform(affine, 1)
    image.set_sform(affine, 1)
    image.header.set_xyzt_units("mm")
    nib.save(image, path)


def apply(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def rigid(rotation: Rotation, shift: np.ndarray, centre: np.ndarray | None = None) -> np.ndarray:
    """Rotate about `centre`, then shift."""
    centre = np.zeros(3) if centre is None else centre
    matrix = np.eye(4)
    matrix[:3, :3] = rotation.as_matrix()
    matrix[:3, 3] = centre - rotation.apply(centre) + shift
    return matrix


def sample(volume: np.ndarray, affine: np.ndarray, points: np.ndarray, order: int = 1) -> np.ndarray:
    voxels = apply(np.linalg.inv(affine), points.reshape(-1, 3))
    return ndimage.map_coordinates(volume, voxels.T, order=order).reshape(points.shape[:-1])


def consensus(transforms: list[np.ndarray], centre: np.ndarray) -> np.ndarray:
    """The rigid transform that most of `transforms` agree on near `centre`; outliers fade out."""
    rotations = Rotation.from_matrix(np.array([t[:3, :3] for t in transforms]))
    images = np.array([apply(t, centre) for t in transforms])
    weights = np.ones(len(transforms))
    for _ in range(20):
        rotation, image = rotations.mean(weights), np.average(images, 0, weights)
        distance = 40 * (rotations * rotation.inv()).magnitude() + np.linalg.norm(images - image, axis=1)
        weights = 1 / np.maximum(distance, 0.2)
    return rigid(rotation, image - centre, centre)


def register(
    values: np.ndarray,
    points: np.ndarray,
    taps: np.ndarray,
    volume: np.ndarray,
    affine: np.ndarray,
    start: np.ndarray,
    steps: int = 12,
) -> tuple[np.ndarray, float]:
    """Refine `start` (volume from points) by Gauss-Newton; return it with its correlation.

    `points` is (taps, n, 3); each value is predicted as the `taps`-weighted sum of its samples.
    """

    def predict(transform: np.ndarray, offset: np.ndarray | float = 0.0) -> np.ndarray:
        return taps @ sample(volume, affine, apply(transform, points) + offset)

    def correlation(predicted: np.ndarray) -> float:
        return float(np.corrcoef(predicted, values)[0, 1]) if predicted.std() > 0 else 0.0

    best, predicted = start, predict(start)
    for _ in range(steps):
        moved = apply(best, points.mean(0))
        centre = moved.mean(0)
        gradient = np.stack([predict(best, 0.5 * e) - predict(best, -0.5 * e) for e in np.eye(3)], 1)
        design = np.c_[np.cross(moved - centre, gradient), gradient, predicted, np.ones(len(values))]
        solution = np.linalg.lstsq(design, values, rcond=None)[0]
        if solution[6] <= 0:
            break
        for length in (2.0, 1.0, 0.4):
            step = length * solution[:6] / solution[6]
            trial = rigid(Rotation.from_rotvec(step[:3]), step[3:], centre) @ best
            trial_predicted = predict(trial)
            if correlation(trial_predicted) > correlation(predicted) + 1e-6:
                best, predicted = trial, trial_predicted
                break
        else:
            break
    return best, correlation(predicted)
