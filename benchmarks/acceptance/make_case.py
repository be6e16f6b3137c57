#!/usr/bin/env python3
"""Simulate one acceptance exam from a true volume: make_case.py VOLUME KIND OUT [--seed N]."""

from __future__ import annotations

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from common import FWHM, apply, load, rigid, sample, save
from scipy import ndimage
from scipy.spatial.transform import Rotation


@dataclass(frozen=True)
class Kind:
    """`degrees` and `mm` bound each axis of a slice's motion, or of one jerk when `clinical`."""

    stacks: int
    pixel_mm: float
    thickness_mm: float
    spacing_mm: float
    noise: float
    degrees: float
    mm: float
    clinical: bool = False
    lesions: bool = False


KINDS = {
    "mild": Kind(3, 0.8, 3.0, 3.0, 0.05, 2, 2),
    "moderate": Kind(3, 0.8, 3.5, 3.5, 0.03, 6, 4),
    "severe": Kind(3, 0.8, 4.0, 4.0, 0.02, 15, 6),
    "clinical": Kind(6, 1.1, 3.0, 3.3, 0.03, 8, 4, clinical=True),
    "restless": Kind(6, 1.1, 3.0, 3.3, 0.03, 25, 9, clinical=True),
    "lesions": Kind(6, 1.1, 3.0, 3.3, 0.03, 8, 4, clinical=True, lesions=True),
}
PLANES = [np.eye(3), np.eye(3)[:, [2, 0, 1]], np.eye(3)[:, [1, 2, 0]]]


def add_lesions(brain: np.ndarray, affine: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> list[dict]:
    """Paint bleeds and cysts of 3 to 6 mm into the LEFT hemisphere, so that a mirror image fails."""
    points = apply(affine, np.moveaxis(np.indices(brain.shape), 0, -1))
    tissue = np.median(brain[mask])
    flat = ndimage.maximum_filter(brain, 7) < 1.15 * tissue
    free = flat & (ndimage.distance_transform_edt(mask) > 9) & (points[..., 0] < points[mask][:, 0].mean() - 6)
    lesions = []
    for diameter, value in [(3, 0.1), (4, 1.0), (4, 0.1), (6, 1.0), (6, 0.1)]:
        centre = rng.choice(points[free])
        distance = np.linalg.norm(points - centre, axis=-1)
        brain += np.clip((diameter / 2 - distance) / 0.8 + 0.5, 0, 1) * (value - brain)
        free &= distance > 12
        lesions.append({"centre": centre.tolist(), "diameter_mm": diameter})
    return lesions


def texture(shape: tuple[int, ...], sigma: float, rng: np.random.Generator) -> np.ndarray:
    field = ndimage.gaussian_filter(rng.standard_normal(shape, dtype=np.float32), sigma)
    return field / field.std()


def add_head(brain: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Wrap the brain in a dark skull and a scalp; return the head and its opacity."""
    depth_mm = 0.8 * ndimage.distance_transform_edt(~mask)
    scalp = (depth_mm > 2) * (0.35 + 0.08 * texture(brain.shape, 3, rng))
    head = np.maximum(brain, ndimage.gaussian_filter(scalp + 0.08 * ~mask, 0.8) * ~mask)
    return head.astype(np.float32), np.clip(6 - depth_mm, 0, 1).astype(np.float32)


def random_motion(kind: Kind, scale: float, rng: np.random.Generator) -> np.ndarray:
    angles, shift = rng.uniform(-1, 1, (2, 3)) * scale
    return rigid(Rotation.from_euler("xyz", angles * kind.degrees, degrees=True), shift * kind.mm)


def make_case(volume: Path, kind: Kind, out: Path, seed: int) -> None:
    rng = np.random.default_rng(seed)
    brain, affine = load(volume)
    brain = np.pad(brain / np.percentile(brain[brain > 0], 99.9), 10)
    mask = ndimage.binary_fill_holes(brain > 0.08)
    affine = affine.copy()
    affine[:3, 3] = -affine[:3, :3] @ np.argwhere(mask).mean(0)
    lesions = add_lesions(brain, affine, mask, rng) if kind.lesions else []
    head, opacity = add_head(brain, mask, rng) if kind.clinical else (brain, np.zeros_like(brain))
    inside, brain_points = mask.astype(np.float32), apply(affine, np.argwhere(mask))
    radius = np.linalg.norm(brain_points, axis=1).max()

    # The womb and the coil's shading stay with the scanner while the head moves.
    home = rigid(Rotation.random(rng=rng), rng.uniform(-50, 50, 3)) if kind.clinical else np.eye(4)
    womb_affine = home @ np.diag([2.0, 2, 2, 1]) @ rigid(Rotation.identity(), np.full(3, -80.0))
    womb = 0.3 + 0.65 / (1 + np.exp(-8 * (texture((160,) * 3, 8, rng) - 0.4))) + 0.05 * texture((160,) * 3, 1, rng)
    shading = 0.25 * rng.uniform(-1, 1, 3) / 100

    offsets = np.linspace(-1, 1, 11) * kind.thickness_mm
    power = 4 if kind.clinical else 2  # a flatter profile than the Gaussian that solvers assume
    profile = 0.5 ** (np.abs(2 * offsets / kind.thickness_mm) ** power)
    profile /= profile.sum()

    pose, truth = home, {}
    for number in range(1, kind.stacks + 1):
        name, axes = f"stack-{number}", PLANES[(number - 1) % 3]
        planned = np.eye(4)
        if kind.clinical:  # planned by eye on the previous stack; the fetus moves meanwhile
            planned = pose @ rigid(Rotation.from_rotvec(rng.normal(0, 6, 3), degrees=True), rng.normal(0, 3, 3))
            pose = pose @ random_motion(kind, 1.5 * (number > 1), rng)
        width = int(2 * (radius + 25) / kind.pixel_mm)
        count = int((np.ptp(brain_points @ axes[:, 2]) + 4 * kind.mm) / kind.spacing_mm) + 1
        grid = np.eye(4)
        grid[:3, :3] = axes * [kind.pixel_mm, kind.pixel_mm, kind.spacing_mm]
        along = brain_points @ axes[:, 2]
        grid[:3, 3] = axes[:, 2] * (along.min() + along.max()) / 2
        grid[:3, 3] -= grid[:3, :3] @ (np.array([width, width, count]) - 1) / 2
        grid = planned @ grid
        normal = grid[:3, 2] / kind.spacing_mm

        stack, stack_mask = np.zeros((2, width, width, count), np.float32)
        timing, poses = np.zeros(count), np.zeros((count, 4, 4))
        gain = rng.uniform(0.7, 1.3) if kind.clinical else 1.0
        for shot, index in enumerate([*range(0, count, 2), *range(1, count, 2)]):
            jerk = kind.clinical and rng.random() < 0.08
            pose = (
                pose @ random_motion(kind, 1 if jerk else 0.07, rng) if kind.clinical else random_motion(kind, 1, rng)
            )
            timing[index], poses[index] = 1.2 * shot, np.linalg.inv(pose)
            pixels = np.moveaxis(np.indices((width, width, 1)), 0, -1)[:, :, 0] + [0, 0, index]
            scanner = apply(grid, pixels)
            slab = scanner + offsets[:, None, None, None] * normal
            moved = apply(poses[index], slab)
            signal = sample(head, affine, moved)
            if kind.clinical:
                cover = sample(opacity, affine, moved)
                signal = cover * signal + (1 - cover) * sample(womb, womb_affine, slab)
            image = ndimage.gaussian_filter(np.tensordot(profile, signal, 1), 1.2 / FWHM)
            brain_pixels = sample(inside, affine, apply(poses[index], scanner)) > 0.5
            if kind.clinical:
                image *= gain * rng.normal(1, 0.04) * np.exp((scanner - home[:3, 3]) @ shading)
                if jerk and brain_pixels.any():  # a moving head loses signal
                    distance = np.linalg.norm(scanner - rng.choice(scanner[brain_pixels]), axis=-1)
                    image *= 1 - rng.uniform(0.5, 1) * np.exp(-((distance / rng.uniform(15, 50)) ** 2))
                brain_pixels = ndimage.binary_dilation(brain_pixels, iterations=int(rng.integers(1, 4)))
            noise = rng.normal(0, kind.noise, (2, width, width))
            stack[..., index], stack_mask[..., index] = np.hypot(image + noise[0], noise[1]), brain_pixels

        save(out / "stacks" / f"{name}.nii.gz", np.round(1000 * stack).astype(np.int16), grid)
        save(out / "masks" / f"{name}.nii.gz", stack_mask.astype(np.uint8), grid)
        sidecar = {"SliceThickness": kind.thickness_mm, "SliceTiming": timing.round(2).tolist()}
        (out / "stacks" / f"{name}.json").write_text(json.dumps(sidecar))
        truth[name] = {"brain_from_scanner": poses.tolist(), "brain_pixels": stack_mask.sum((0, 1)).tolist()}

    save(out / "truth" / "volume.nii.gz", brain.astype(np.float32), affine)
    (out / "truth" / "truth.json").write_text(json.dumps({"stacks": truth, "lesions": lesions}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("volume", type=Path)
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    make_case(arguments.volume, KINDS[arguments.kind], arguments.out, arguments.seed)
