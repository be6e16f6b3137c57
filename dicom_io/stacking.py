"""Sorts the frames of one series into stacks, by geometry and repetition."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dicom_io.frame import Frame
from reconstruction.errors import InputError
from reconstruction.stack import Stack, check_size

SAME_STEP_MM = 2e-3
SAME_POSITION_MM = 0.1
"""Both allow for decimal strings that were rounded."""
LEAST_SLICES = 6
"""Localisers have up to five slices a plane."""


@dataclass(frozen=True)
class Image:
    frame: Frame
    pixels: np.ndarray


def split_series(images: Sequence[Image]) -> list[list[Image]]:
    """Runs of parallel slices, each in order along its normal and with no position twice."""
    parallel: list[list[Image]] = []
    for image in sorted(images, key=lambda image: image.frame.order):
        group = next((group for group in parallel if _same_geometry(group[0].frame, image.frame)), None)
        if group is None:
            parallel.append([image])
        else:
            group.append(image)
    return [run for group in parallel for run in _repetitions(group)]


def as_stack(name: str, run: Sequence[Image]) -> Stack:
    if len(run) < LEAST_SLICES:
        raise InputError(f"it has only {len(run)} parallel slices, and a stack needs {LEAST_SLICES}")
    first, times_s = run[0].frame, [image.frame.time_s for image in run]
    check_size(name, len(run), *first.shape)
    return Stack(
        name=name,
        pixels=np.stack([image.pixels for image in run]),
        origins_mm=np.array([image.frame.origin_mm for image in run]),
        steps_mm=first.steps_mm,
        thickness_mm=first.thickness_mm or float(np.median(np.diff(_heights_mm(run)))),
        times_s=None if None in times_s else np.array(times_s),
    )


def _same_geometry(first: Frame, second: Frame) -> bool:
    alike = first.shape == second.shape and first.thickness_mm == second.thickness_mm
    return alike and bool(np.abs(first.steps_mm - second.steps_mm).max() < SAME_STEP_MM)


def _heights_mm(images: Sequence[Image]) -> np.ndarray:
    normal = np.cross(*images[0].frame.steps_mm)
    return np.array([image.frame.origin_mm for image in images]) @ normal / max(float(np.linalg.norm(normal)), 1e-9)


def _repetitions(images: Sequence[Image]) -> list[list[Image]]:
    """The nth image at each position belongs to the nth run. A second copy of one image is no repetition."""
    heights_mm = _heights_mm(images)
    order = np.argsort(heights_mm, kind="stable")
    runs: list[list[Image]] = []
    for together in np.split(order, np.flatnonzero(np.diff(heights_mm[order]) > SAME_POSITION_MM) + 1):
        distinct = {images[number].pixels.tobytes(): images[number] for number in sorted(together)}
        for repetition, image in enumerate(distinct.values()):
            if repetition == len(runs):
                runs.append([])
            runs[repetition].append(image)
    return runs
