"""The slice operator for CPUs, threaded over slices. `kernels_torch` says what each function computes.

Everything is float32, and indices are unsigned so that Numba emits no test for negative ones.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from reconstruction.physics.pixels import Pixels

Triple = tuple[np.float32, np.float32, np.float32]
Shape = tuple[int, int, int]
COLUMNS = 11
BLOCK = 128
"""Pixels whose columns are multiplied at a time: long enough for vector units, short enough for the first cache."""
ZERO, ONE, NEXT = np.float32(0), np.float32(1), np.uint64(1)

_kernel: Callable[..., Any] = numba.njit(parallel=True, fastmath=True, cache=True, nogil=True)
_helper = numba.njit(forceinline=True, fastmath=True)


def forward(volume: Tensor, pixels: Pixels, frames: Tensor, taps: Tensor) -> Tensor:
    values = torch.empty(len(pixels.xy_mm))
    _forward(*_arrays(volume, pixels.xy_mm, pixels.starts, frames, taps, values), _threads())
    return values


def adjoint(values: Tensor, shape: Shape, pixels: Pixels, frames: Tensor, taps: Tensor) -> Tensor:
    sums = torch.zeros(_threads(), *shape)
    _adjoint(*_arrays(values, pixels.xy_mm, pixels.starts, frames, taps, sums))
    for other in sums[1:]:
        sums[0] += other
    return sums[0]


def moments(
    volumes: Tensor, pixels: Pixels, values: Tensor, weights: Tensor, trials: Tensor, frames: Tensor, taps: Tensor
) -> Tensor:
    sums = torch.zeros(len(trials), COLUMNS, COLUMNS, dtype=torch.float64)
    _moments(
        *_arrays(volumes, pixels.xy_mm, pixels.starts, values, weights.sqrt(), trials, frames, taps, sums), _threads()
    )
    return sums + sums.triu(1).mT


def warm_up() -> None:
    """Compile the kernels, or load them from Numba's cache."""
    pixels, one = Pixels.select(torch.ones(1, 1, 1, dtype=torch.bool), (1, 1), 1), torch.ones(1)
    volume, frames = torch.zeros(2, 2, 2), torch.zeros(1, 4, 3)
    adjoint(forward(volume, pixels, frames, one), (2, 2, 2), pixels, frames, one)
    moments(volume[None], pixels, one, one, torch.zeros(1, 2, dtype=torch.int64), frames, one)


def _threads() -> int:
    """Follow torch, so that one setting governs the engine."""
    count = torch.get_num_threads()
    numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    torch.set_num_threads(count)  # Numba's first call resets the OpenMP runtime that the two share
    return numba.get_num_threads()


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.contiguous().numpy() for tensor in tensors]


@_helper
def _rows(frame: np.ndarray, taps: int) -> tuple[Triple, Triple, Triple, Triple]:
    """A frame in registers, with its origin moved to the first tap."""
    back = np.float32((taps - 1) / 2)
    return (
        (frame[0, 0], frame[0, 1], frame[0, 2]),
        (frame[1, 0], frame[1, 1], frame[1, 2]),
        (frame[2, 0], frame[2, 1], frame[2, 2]),
        (frame[3, 0] - back * frame[2, 0], frame[3, 1] - back * frame[2, 1], frame[3, 2] - back * frame[2, 2]),
    )


@_helper
def _move(point: Triple, length: np.float32, direction: Triple) -> Triple:
    return point[0] + length * direction[0], point[1] + length * direction[1], point[2] + length * direction[2]


@_helper
def _cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@_helper
def _inside(at: Triple, shape: Shape) -> np.bool_:
    low = (at[0] >= ZERO) & (at[1] >= ZERO) & (at[2] >= ZERO)
    return (
        low
        & (at[0] < np.float32(shape[0] - 1))
        & (at[1] < np.float32(shape[1] - 1))
        & (at[2] < np.float32(shape[2] - 1))
    )


@_helper
def _cell(at: Triple, shape: Shape) -> tuple[tuple[np.uint64, np.uint64, np.uint64, np.uint64], Triple]:
    """The flat indices of the four z-edges of the cell around a point, and the point's place within the cell."""
    i, j, k = np.int32(at[0]), np.int32(at[1]), np.int32(at[2])
    row, plane = np.uint64(shape[2]), np.uint64(shape[1] * shape[2])
    first = np.uint64(i) * plane + np.uint64(j) * row + np.uint64(k)
    within = at[0] - np.float32(i), at[1] - np.float32(j), at[2] - np.float32(k)
    return (first, first + row, first + plane, first + plane + row), within


@_helper
def _read(flat: np.ndarray, at: Triple, shape: Shape) -> tuple[np.float32, Triple]:
    """The trilinear value and its slope; the compiler drops the slope where it is not used."""
    (a, b, c, d), (x, y, z) = _cell(at, shape)
    rise_a, rise_b = flat[a + NEXT] - flat[a], flat[b + NEXT] - flat[b]
    rise_c, rise_d = flat[c + NEXT] - flat[c], flat[d + NEXT] - flat[d]
    on_a, on_b, on_c, on_d = flat[a] + z * rise_a, flat[b] + z * rise_b, flat[c] + z * rise_c, flat[d] + z * rise_d
    near, far = on_a + y * (on_b - on_a), on_c + y * (on_d - on_c)
    rise_near, rise_far = rise_a + y * (rise_b - rise_a), rise_c + y * (rise_d - rise_c)
    slope = far - near, (ONE - x) * (on_b - on_a) + x * (on_d - on_c), rise_near + x * (rise_far - rise_near)
    return near + x * (far - near), slope


@_helper
def _write(flat: np.ndarray, at: Triple, shape: Shape, value: np.float32) -> None:
    (a, b, c, d), (x, y, z) = _cell(at, shape)
    far = x * value
    near = value - far
    for edge, share in ((a, near - y * near), (b, y * near), (c, far - y * far), (d, y * far)):
        flat[edge] += share - z * share
        flat[edge + NEXT] += z * share


@_kernel
def _forward(
    volume: np.ndarray,
    xy: np.ndarray,
    starts: np.ndarray,
    frames: np.ndarray,
    taps: np.ndarray,
    values: np.ndarray,
    threads: int,
) -> None:
    for thread in numba.prange(threads):
        flat, shape = volume.ravel(), volume.shape
        for number in range(thread, len(frames), threads):
            across, down, through, origin = _rows(frames[number], len(taps))
            for pixel in range(np.uint64(starts[number]), np.uint64(starts[number + 1])):
                at, total = _move(_move(origin, xy[pixel, 0], across), xy[pixel, 1], down), ZERO
                for tap in taps:
                    if _inside(at, shape):
                        total += tap * _read(flat, at, shape)[0]
                    at = _move(at, ONE, through)
                values[pixel] = total


@_kernel
def _adjoint(
    values: np.ndarray, xy: np.ndarray, starts: np.ndarray, frames: np.ndarray, taps: np.ndarray, sums: np.ndarray
) -> None:
    for thread in numba.prange(len(sums)):
        flat, shape = sums[thread].ravel(), sums[thread].shape
        for number in range(thread, len(frames), len(sums)):
            across, down, through, origin = _rows(frames[number], len(taps))
            for pixel in range(np.uint64(starts[number]), np.uint64(starts[number + 1])):
                at, value = _move(_move(origin, xy[pixel, 0], across), xy[pixel, 1], down), values[pixel]
                if value != ZERO:
                    for tap in taps:
                        if _inside(at, shape):
                            _write(flat, at, shape, tap * value)
                        at = _move(at, ONE, through)


@_kernel
def _moments(
    volumes: np.ndarray,
    xy: np.ndarray,
    starts: np.ndarray,
    values: np.ndarray,
    roots: np.ndarray,
    trials: np.ndarray,
    frames: np.ndarray,
    taps: np.ndarray,
    sums: np.ndarray,
    threads: int,
) -> None:
    for thread in numba.prange(threads):
        block = np.empty((COLUMNS, BLOCK), np.float32)
        for trial in range(thread, len(trials), threads):
            number, volume = trials[trial, 0], volumes[trials[trial, 1]]
            flat, shape = volume.ravel(), volume.shape
            across, down, through, origin = _rows(frames[trial], len(taps))
            for first in range(starts[number], starts[number + 1], BLOCK):
                count = np.uint64(min(BLOCK, starts[number + 1] - first))
                for n in range(count):
                    pixel = np.uint64(first) + np.uint64(n)
                    x, y, root = xy[pixel, 0], xy[pixel, 1], roots[pixel]
                    arm = _move(_move((ZERO, ZERO, ZERO), x, across), y, down)
                    at, total, along = _move(origin, ONE, arm), ZERO, np.float32((1 - len(taps)) / 2)
                    slope = lean = (ZERO, ZERO, ZERO)
                    for tap in taps:
                        if _inside(at, shape):
                            value, rise = _read(flat, at, shape)
                            total, slope = total + root * tap * value, _move(slope, root * tap, rise)
                            lean = _move(lean, root * tap * along, rise)
                        at, along = _move(at, ONE, through), along + ONE
                    block[0, n], block[1, n], block[2, n] = _move(_cross(arm, slope), ONE, _cross(through, lean))
                    block[3, n], block[4, n], block[5, n] = slope
                    block[6, n], block[7, n], block[8, n] = total, total * x, total * y
                    block[9, n], block[10, n] = root, root * values[pixel]
                for row in range(COLUMNS):
                    for column in range(row, COLUMNS):
                        product = ZERO
                        for n in range(count):
                            product += block[row, n] * block[column, n]
                        sums[trial, row, column] += product
