"""A single-shot exam of a moving head."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from reconstruction.physics.filters import FWHM_PER_SIGMA, blur
from reconstruction.physics.operator import IN_PLANE_FWHM_PIXELS, SliceOperator, gaussian_taps
from reconstruction.physics.pixels import Pixels, image_points_mm
from reconstruction.simulation.fields import noise
from reconstruction.simulation.head import Head
from reconstruction.simulation.motion import Motion, transform
from reconstruction.stack import Stack

Womb = Callable[[Tensor], Tensor]
"""The brightness behind the head at scanner points (slices, rows, columns, 3)."""
SHOT_S = 1.2
FAR_MM = 30.0
"""The depth given to pixels beyond the head's grid."""


@dataclass(frozen=True)
class Protocol:
    stacks: int = 6
    pixel_mm: float = 1.1
    matrix: int = 192
    thickness_mm: float = 3.0
    spacing_mm: float = 3.3
    noise: float = 0.025
    """Of each channel, where fluid is 1."""
    shading_per_mm: float = 0.001
    gain_spread: float = 0.03
    planning_degrees: float = 5.0
    """How far off the fetus's planes the stacks are planned."""
    profile_width: float = 1.0
    """The true slice profile's width over the nominal one."""
    spare_mm: tuple[float, float] = (4, 20)
    """The range of how much longer a stack is than the brain."""


@dataclass(frozen=True)
class SimulatedStack:
    stack: Stack
    depth_mm: np.ndarray
    """Each pixel's distance to the brain's surface, negative inside."""
    opacity: np.ndarray
    brain_from_scanner: np.ndarray
    """(slices, 4, 4): the truth."""


def scan(
    head: Head, womb: Womb | None, protocol: Protocol, motion: Motion, rng: np.random.Generator
) -> list[SimulatedStack]:
    """Stacks in turn through three planes, each planned on where the head lay after the one before."""
    scanner_from_brain = transform(Rotation.random(rng=rng), np.zeros(3))
    shading_per_mm = torch.from_numpy(rng.normal(0, protocol.shading_per_mm, 3)).float()
    planes, stacks = rng.permutation(3), []
    for number in range(protocol.stacks):
        blank = _plan(f"stack-{number + 1}", head, planes[number % 3], scanner_from_brain, protocol, rng)
        if number:
            scanner_from_brain = scanner_from_brain @ motion.step(motion.pause_degrees, rng)
        path = motion.trajectory(scanner_from_brain, len(blank.pixels), rng)
        scanner_from_brain = path.resting
        brain_from_scanner = np.linalg.inv(path.scanner_from_brain[blank.shots])
        scanner_from_slice = _scanner_from_slice(blank)
        images, opacity, depth_mm = _excite(head, blank, brain_from_scanner @ scanner_from_slice, protocol)
        points = _scanner_points(blank, scanner_from_slice)
        if womb is not None:
            images = images + (1 - opacity) * womb(points)
        images = _receive(images * torch.exp(points @ shading_per_mm), path.jerks[blank.shots], protocol, rng)
        stacks.append(
            SimulatedStack(replace(blank, pixels=images.numpy()), depth_mm.numpy(), opacity.numpy(), brain_from_scanner)
        )
    return stacks


def _plan(
    name: str, head: Head, plane: int, scanner_from_brain: np.ndarray, protocol: Protocol, rng: np.random.Generator
) -> Stack:
    axes = np.roll(np.eye(3), 2 - plane, axis=1) * [1, *[rng.choice([-1, 1])] * 2]
    tilt = Rotation.from_rotvec(rng.normal(0, protocol.planning_degrees, 3), degrees=True)
    spin = Rotation.from_rotvec([0, 0, rng.uniform(0, 2 * np.pi)])
    axes = scanner_from_brain[:3, :3] @ axes @ (tilt * spin).as_matrix()
    count = int((np.ptp(head.brain.extent_mm[:, plane]) + rng.uniform(*protocol.spare_mm)) / protocol.spacing_mm) + 1
    steps_mm = axes[:, :2].T * protocol.pixel_mm
    centre_mm = (
        scanner_from_brain[:3, :3] @ head.brain.extent_mm.mean(0) + scanner_from_brain[:3, 3] + rng.normal(0, 2, 3)
    )
    along_mm = (np.arange(count) - (count - 1) / 2) * protocol.spacing_mm * rng.choice([-1, 1])
    origins_mm = centre_mm - steps_mm.sum(0) * (protocol.matrix - 1) / 2 + along_mm[:, None] * axes[:, 2]
    blank = Stack(
        name,
        np.empty((count, protocol.matrix, protocol.matrix), np.float32),
        origins_mm,
        steps_mm,
        protocol.thickness_mm,
    )
    return replace(blank, times_s=SHOT_S * blank.shots)


def _scanner_from_slice(stack: Stack) -> np.ndarray:
    matrices = np.tile(np.eye(4), (len(stack.pixels), 1, 1))
    matrices[:, :3, :3] = stack.axes
    matrices[:, :3, 3] = stack.origins_mm + stack.steps_mm.sum(0) * (stack.pixels.shape[1] - 1) / 2
    return matrices


def _scanner_points(stack: Stack, scanner_from_slice: np.ndarray) -> Tensor:
    frames = torch.from_numpy(scanner_from_slice).float()
    in_plane = (
        image_points_mm(stack.pixels.shape[1], stack.pixels.shape[2], stack.pixel_mm.tolist()) @ frames[0, :3, :2].T
    )
    return in_plane + frames[:, None, None, :3, 3]


def _excite(
    head: Head, stack: Stack, brain_from_slice: np.ndarray, protocol: Protocol
) -> tuple[Tensor, Tensor, Tensor]:
    """The head's signal, opacity and depth at every pixel."""
    shape, grid, poses = stack.pixels.shape, head.brain.grid, torch.from_numpy(brain_from_slice).float()
    width_mm = protocol.thickness_mm * protocol.profile_width
    xy_mm = image_points_mm(shape[1], shape[2], stack.pixel_mm.tolist()).reshape(-1, 2)
    pixels = Pixels(xy_mm.repeat(shape[0], 1), torch.full(shape[:1], len(xy_mm)), torch.full(shape[:1], width_mm))
    slab = SliceOperator(pixels, poses, grid, gaussian_taps(width_mm, grid.voxel_mm / 2))
    plane = SliceOperator(pixels, poses, grid, torch.ones(1))
    depth_mm = plane.forward(head.brain.depth_mm - FAR_MM) + FAR_MM
    return slab.forward(head.intensity).view(shape), plane.forward(head.opacity).view(shape), depth_mm.view(shape)


def _receive(images: Tensor, jerks: np.ndarray, protocol: Protocol, rng: np.random.Generator) -> Tensor:
    """Blur, slice gain, the signal void of a head that moves during its shot, and Rician noise."""
    images = blur(images, [IN_PLANE_FWHM_PIXELS / FWHM_PER_SIGMA] * 2) * (
        1 + protocol.gain_spread * noise((len(images), 1, 1), rng)
    )
    xy_mm = image_points_mm(protocol.matrix, protocol.matrix, [protocol.pixel_mm] * 2)
    for index in np.flatnonzero(jerks):
        distance_mm = (xy_mm - 20 * noise([2], rng)).norm(dim=-1)
        images[index] *= 1 - rng.uniform(0.2, 1) * torch.exp(-((distance_mm / rng.uniform(10, 60)) ** 2))
    real, imaginary = protocol.noise * noise((2, *images.shape), rng)
    return torch.hypot(images + real, imaginary)
