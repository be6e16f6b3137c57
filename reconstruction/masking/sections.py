"""Keeps those of a network's marks that make one head, judged by how its sections run from slice to slice."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from reconstruction.masking.ellipsoid import Ellipsoid

DOUBTFUL = 0.3
"""Of the sureness of the stack's better sections. Fluid, the neck and black slices get less."""
SMALL_SECTION = 0.3
WAIST = 0.5
"""Of the sections on both sides, for two slices running: one alone may just have lost its signal."""
TAPER_SECTIONS, LEAST_TAPER, FURTHER = (0.7, 0.15), 0.16, 0.5
"""Between those shares of its largest section, a ball runs for 0.37 radii. The other two are in half lengths."""


def largest_piece(marked: np.ndarray) -> np.ndarray:
    """One slice that lost its signal does not split a piece."""
    bridged = marked.copy()
    bridged[1:-1] |= marked[:-2] & marked[2:]
    labels, _ = ndimage.label(bridged)
    return marked & (labels == np.bincount(labels[marked], minlength=1).argmax())


def one_head(answers: np.ndarray, voxel_mm: np.ndarray) -> np.ndarray:
    """The mask, from the outliner's two answers for each slice."""
    piece = largest_piece(answers[:, 0] > 0)
    if not piece.any():
        return piece
    areas = piece.sum((1, 2))
    if Ellipsoid.around(piece, voxel_mm).too_long:
        areas = areas * _larger_side_of_waist(areas)
    sureness = (answers.mean(1) * piece).sum((1, 2)) / areas.clip(min=1) * (areas > 0)
    large = areas >= SMALL_SECTION * areas.max()
    sure = (areas > 0) & (sureness >= DOUBTFUL * np.percentile(sureness[large], 75))
    return piece & sure[:, None, None]


def carried_on(brain: Ellipsoid, areas: np.ndarray, spacing_mm: float) -> Ellipsoid:
    """A head does not stop at its widest. Where the marks do, the ellipsoid is drawn out."""
    wide, marked = (np.flatnonzero(areas > share * areas.max()) for share in TAPER_SECTIONS)
    tapers_mm = spacing_mm * (np.array([wide[0] - marked[0], marked[-1] - wide[-1]]) + 1)
    abrupt = (tapers_mm < LEAST_TAPER * brain.half_length_mm) & [marked[0] > 0, marked[-1] < len(areas) - 1]
    before_mm, after_mm = abrupt * FURTHER * brain.half_length_mm
    stretch = 1 + (before_mm + after_mm) / 2 / np.linalg.norm(brain.axes_mm[0])
    centre_mm = brain.centre_mm + np.array([(after_mm - before_mm) / 2, 0, 0])
    return Ellipsoid(centre_mm, np.diag([stretch, 1, 1]) @ brain.axes_mm)


def _larger_side_of_waist(areas: np.ndarray) -> np.ndarray:
    """Sections that dwindle and then swell again are of two things, such as a head and its trunk or its twin."""
    areas = ndimage.grey_closing(areas, 2)
    either_side = np.minimum(np.maximum.accumulate(areas), np.maximum.accumulate(areas[::-1])[::-1])
    waist = (areas < WAIST * either_side) & (either_side > SMALL_SECTION * areas.max())
    runs, _ = ndimage.label(~waist)
    return runs == np.bincount(runs, areas * ~waist).argmax()
