"""How near a reconstruction is to the true brain and the true motion."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation
from skimage.metrics import structural_similarity

from reconstruction.physics import rigid
from reconstruction.result import Reconstruction, Volume
from reconstruction.simulation.brain import Brain
from reconstruction.simulation.scanner import SimulatedStack

COUNTED_AREA = 0.1
"""Of a stack's largest section. A sliver of brain has no pose to speak of."""
LOST_DEGREES, LOST_MM = 5.0, 3.0


@dataclass(frozen=True)
class Scores:
    psnr_db: float
    ssim: float
    """Inside the brain, after a linear fit of brightness."""
    error_mm: float
    error_degrees: float
    """The mean on each axis, less the pose that all slices share."""
    lost_percent: float
    off_degrees: float
    """That shared pose's turn from the standard one."""


def score(result: Reconstruction, brain: Brain, exam: Sequence[SimulatedStack]) -> Scores:
    poses, wanted = _volume_from_brain_by_slice(result, exam)
    shared = rigid.consensus(torch.from_numpy(poses), torch.ones(1, len(poses)).double(), 0.05)[0].numpy()
    errors = np.linalg.inv(shared) @ poses
    turns, shifts_mm = Rotation.from_matrix(errors[:, :3, :3]), errors[:, :3, 3]
    found = (np.degrees(turns.magnitude()) <= LOST_DEGREES) & (np.linalg.norm(shifts_mm, axis=1) <= LOST_MM)
    inside = brain.depth_mm.numpy() < 0
    (box,) = ndimage.find_objects(ndimage.binary_dilation(inside, iterations=4).view(np.uint8))
    true, seen = brain.intensity.numpy() * inside, aligned(result.volume, shared, brain)
    return Scores(
        psnr_db=float(-10 * np.log10(np.mean((seen - true)[inside] ** 2))),
        ssim=float(structural_similarity(true[box], seen[box], data_range=1, full=True)[1][inside[box]].mean()),
        error_mm=float(np.abs(shifts_mm).mean()),
        error_degrees=float(np.abs(turns.as_rotvec(degrees=True)).mean()),
        lost_percent=float(100 * (1 - found.sum() / wanted)),
        off_degrees=float(np.degrees(Rotation.from_matrix(shared[:3, :3]).magnitude())),
    )


def aligned(volume: Volume, volume_from_brain: np.ndarray, brain: Brain) -> np.ndarray:
    """The volume on the brain's grid and in its brightness, and zero outside it."""
    inside = brain.depth_mm.numpy() < 0
    voxel_from_voxel = np.linalg.inv(volume.affine) @ volume_from_brain @ brain.grid.volume_from_voxel
    at = voxel_from_voxel[:3, :3] @ np.nonzero(inside) + voxel_from_voxel[:3, 3:]
    values, seen = ndimage.map_coordinates(volume.voxels, at), np.zeros(inside.shape, np.float32)
    design = np.c_[values, np.ones(len(values))]
    seen[inside] = design @ np.linalg.lstsq(design, brain.intensity.numpy()[inside])[0]
    return seen


def _volume_from_brain_by_slice(result: Reconstruction, exam: Sequence[SimulatedStack]) -> tuple[np.ndarray, int]:
    """And how many slices should have had a pose."""
    placed, poses, wanted = {part.stack.name: part for part in result.used}, [], 0
    for simulated in exam:
        areas = (simulated.depth_mm < 0).sum((1, 2))
        counted = areas >= COUNTED_AREA * areas.max()
        wanted += counted.sum()
        if part := placed.get(simulated.stack.name):
            found = part.volume_from_scanner @ np.linalg.inv(simulated.brain_from_scanner[part.indices])
            poses.append(found[counted[part.indices]])
    return np.concatenate(poses), wanted
