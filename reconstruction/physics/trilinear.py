"""Points in registers, and trilinear reads and writes at them, for the Numba kernels.

Numba's cache watches only `kernels_numba.py`: touch that file after changing this one.
"""

from __future__ import annotations

import numba
import numpy as np

Triple = tuple[np.float32, np.float32, np.float32]
Shape = tuple[int, int, int]
ZERO, ONE, NEXT = np.float32(0), np.float32(1), np.uint64(1)

_helper = numba.njit(forceinline=True, fastmath=True)


@_helper
def rows_of(frame: np.ndarray, taps: int) -> tuple[Triple, Triple, Triple, Triple]:
    """A frame in registers, with its origin moved to the first tap."""
    back = np.float32((taps - 1) / 2)
    return (
        (frame[0, 0], frame[0, 1], frame[0, 2]),
        (frame[1, 0], frame[1, 1], frame[1, 2]),
        (frame[2, 0], frame[2, 1], frame[2, 2]),
        (frame[3, 0] - back * frame[2, 0], frame[3, 1] - back * frame[2, 1], frame[3, 2] - back * frame[2, 2]),
    )


@_helper
def move(point: Triple, length: np.float32, direction: Triple) -> Triple:
    return point[0] + length * direction[0], point[1] + length * direction[1], point[2] + length * direction[2]


@_helper
def cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@_helper
def inside(at: Triple, shape: Shape) -> np.bool_:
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
def read(flat: np.ndarray, at: Triple, shape: Shape) -> tuple[np.float32, Triple]:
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
def write(flat: np.ndarray, at: Triple, shape: Shape, value: np.float32) -> None:
    (a, b, c, d), (x, y, z) = _cell(at, shape)
    far = x * value
    near = value - far
    for edge, share in ((a, near - y * near), (b, y * near), (c, far - y * far), (d, y * far)):
        flat[edge] += share - z * share
        flat[edge + NEXT] += z * share
