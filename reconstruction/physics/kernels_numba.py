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
from reconstruction.physics.trilinear import ONE, ZERO, Shape, cross, inside, move, read, rows_of, write

COLUMNS = 11
BLOCK = 128
"""Pixels whose columns are multiplied at a time: long enough for vector units, short enough for the first cache."""

_kernel: Callable[..., Any] = numba.njit(parallel=True, fastmath=True, cache=True, nogil=True)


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
            across, down, through, origin = rows_of(frames[number], len(taps))
            for pixel in range(np.uint64(starts[number]), np.uint64(starts[number + 1])):
                at, total = move(move(origin, xy[pixel, 0], across), xy[pixel, 1], down), ZERO
                for tap in taps:
                    if inside(at, shape):
                        total += tap * read(flat, at, shape)[0]
                    at = move(at, ONE, through)
                values[pixel] = total


@_kernel
def _adjoint(
    values: np.ndarray, xy: np.ndarray, starts: np.ndarray, frames: np.ndarray, taps: np.ndarray, sums: np.ndarray
) -> None:
    for thread in numba.prange(len(sums)):
        flat, shape = sums[thread].ravel(), sums[thread].shape
        for number in range(thread, len(frames), len(sums)):
            across, down, through, origin = rows_of(frames[number], len(taps))
            for pixel in range(np.uint64(starts[number]), np.uint64(starts[number + 1])):
                at, value = move(move(origin, xy[pixel, 0], across), xy[pixel, 1], down), values[pixel]
                if value != ZERO:
                    for tap in taps:
                        if inside(at, shape):
                            write(flat, at, shape, tap * value)
                        at = move(at, ONE, through)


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
            across, down, through, origin = rows_of(frames[trial], len(taps))
            for first in range(starts[number], starts[number + 1], BLOCK):
                count = np.uint64(min(BLOCK, starts[number + 1] - first))
                for n in range(count):
                    pixel = np.uint64(first) + np.uint64(n)
                    x, y, root = xy[pixel, 0], xy[pixel, 1], roots[pixel]
                    arm = move(move((ZERO, ZERO, ZERO), x, across), y, down)
                    at, total, along = move(origin, ONE, arm), ZERO, np.float32((1 - len(taps)) / 2)
                    slope = lean = (ZERO, ZERO, ZERO)
                    for tap in taps:
                        if inside(at, shape):
                            value, rise = read(flat, at, shape)
                            total, slope = total + root * tap * value, move(slope, root * tap, rise)
                            lean = move(lean, root * tap * along, rise)
                        at, along = move(at, ONE, through), along + ONE
                    block[0, n], block[1, n], block[2, n] = move(cross(arm, slope), ONE, cross(through, lean))
                    block[3, n], block[4, n], block[5, n] = slope
                    block[6, n], block[7, n], block[8, n] = total, total * x, total * y
                    block[9, n], block[10, n] = root, root * values[pixel]
                for row in range(COLUMNS):
                    for column in range(row, COLUMNS):
                        product = ZERO
                        for n in range(count):
                            product += block[row, n] * block[column, n]
                        sums[trial, row, column] += product
