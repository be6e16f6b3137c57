"""Spoils a real exam in the ways that the clinic does, and prints how the masks and the verdict hold up."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from reconstruction import nifti
from reconstruction.errors import InputError
from reconstruction.models import load_models
from reconstruction.physics.grid import ball_radius
from reconstruction.pipeline import reconstruct
from reconstruction.stack import Stack


@dataclass(frozen=True)
class Marked:
    stack: Stack
    mask: np.ndarray

    @property
    def centre_mm(self) -> np.ndarray:
        return self.stack.scanner_from_pixel(*np.nonzero(self.mask)).mean(0)

    @property
    def radius_mm(self) -> float:
        return ball_radius(self.mask.sum() * self.stack.voxel_mm.prod())

    def showing(self, pixels: np.ndarray) -> "Marked":
        return Marked(replace(self.stack, pixels=pixels.astype(np.float32)), self.mask)

    def cut(self, *box: slice) -> "Marked":
        origins_mm = self.stack.scanner_from_pixel(box[0], *(span.start or 0 for span in box[1:]))
        return Marked(replace(self.stack, pixels=self.stack.pixels[box], origins_mm=origins_mm), self.mask[box])

    def placed(self, linear: np.ndarray, about_mm: np.ndarray) -> "Marked":
        stack, scale = self.stack, float(np.cbrt(np.linalg.det(linear)))
        origins_mm, steps_mm = (stack.origins_mm - about_mm) @ linear.T + about_mm, stack.steps_mm @ linear.T
        return Marked(Stack(stack.name, stack.pixels, origins_mm, steps_mm, scale * stack.thickness_mm), self.mask)


Exam = list[Marked]


def shaded(part: Marked) -> Marked:
    """Three times brighter on one side of the brain than on the other."""
    points_mm = part.stack.scanner_from_pixel(*np.indices(part.mask.shape)) - part.centre_mm
    return part.showing(part.stack.pixels * 3 ** (points_mm @ [0.48, 0.8, 0.36] / part.radius_mm / 2).clip(-1.5, 1.5))


def noisy(part: Marked) -> Marked:
    pixels = part.stack.pixels
    real, imaginary = np.random.default_rng(0).normal(0, pixels[part.mask].mean() / 8, (2, *pixels.shape))
    return part.showing(np.hypot(pixels + real, imaginary))


def painted(part: Marked, region: np.ndarray, percentile: float) -> Marked:
    pixels = part.stack.pixels
    grain = np.random.default_rng(0).normal(0, pixels[part.mask].mean() / 25, pixels.shape)
    cover = ndimage.gaussian_filter(region.astype(float), (0.4, 0.8, 0.8))
    return part.showing(pixels + cover * (np.percentile(pixels[part.mask], percentile) + grain - pixels).clip(-pixels))


def with_wide_ventricles(part: Marked) -> Marked:
    """Fluid for all but the outer third of the radius."""
    return painted(part, ndimage.distance_transform_edt(part.mask, part.stack.voxel_mm) > part.radius_mm / 3, 97)


def with_dark_mass(part: Marked) -> Marked:
    """Half as wide as the brain, and reaching its edge."""
    points_mm = (part.stack.scanner_from_pixel(*np.indices(part.mask.shape)) - part.centre_mm) / part.radius_mm
    return painted(part, part.mask & (np.linalg.norm(points_mm - [0.3, 0.3, 0.2], axis=-1) < 0.5), 2)


def cropped(part: Marked) -> Marked:
    """To the mask's box and three pixels more."""
    (box,) = ndimage.find_objects(part.mask.view(np.uint8))
    return part.cut(*(slice(max(span.start - 3, 0), span.stop + 3) for span in box))


def half_outside(part: Marked) -> Marked:
    return part.cut(slice(round(ndimage.center_of_mass(part.mask)[0]), None), slice(None), slice(None))


def headless(part: Marked) -> Marked:
    """The largest part of the stack that lies to one side of the head."""
    (box,) = ndimage.find_objects(part.mask.view(np.uint8))
    sides = [(axis, span) for axis in (1, 2) for span in (slice(box[axis].start - 3), slice(box[axis].stop + 3, None))]
    parts = [part.cut(*(span if n == axis else slice(None) for n in range(3))) for axis, span in sides]
    beside = max(parts, key=lambda one: one.stack.pixels.sum())
    return Marked(replace(beside.stack, name=f"{part.stack.name}-beside"), beside.mask)


def with_twin(exam: Exam) -> Exam:
    """A copy of the head, touching it. Its place must lie in every stack, so it goes where most of it is seen."""
    length_mm = 2.5 * exam[0].radius_mm

    def twin(part: Marked, offset_mm: np.ndarray, values: np.ndarray) -> np.ndarray:
        stack = part.stack
        steps_mm = np.array([stack.origins_mm[1] - stack.origins_mm[0], *stack.steps_mm[::-1]])
        return ndimage.shift(values, np.linalg.solve(steps_mm.T, offset_mm).round(), order=0)

    offsets_mm = length_mm * np.concatenate([exam[0].stack.axes.T, -exam[0].stack.axes.T])
    offset_mm = max(offsets_mm, key=lambda one: sum(twin(part, one, part.mask).sum() for part in exam))
    heads = [twin(part, offset_mm, ndimage.binary_dilation(part.mask, np.ones((1, 9, 9)))) for part in exam]
    return [
        part.showing(np.where(head & ~part.mask, twin(part, offset_mm, part.stack.pixels), part.stack.pixels))
        for part, head in zip(exam, heads, strict=True)
    ]


def resized(exam: Exam, radius_mm: float) -> Exam:
    return [part.placed(np.eye(3) * radius_mm / exam[0].radius_mm, exam[0].centre_mm) for part in exam]


def turned_over(exam: Exam, travel_mm: float) -> Exam:
    """The later stacks see the head upside down, and this far along the first stack's rows."""
    axes, middle = exam[0].stack.axes, (len(exam) + 1) // 2
    turn, about_mm = (
        Rotation.from_rotvec(np.pi * axes[:, 1]).as_matrix(),
        exam[0].centre_mm + travel_mm / 2 * axes[:, 0],
    )
    return exam[:middle] + [part.placed(turn, about_mm) for part in exam[middle:]]


CHANGES: dict[str, Callable[[Exam], Exam]] = {
    "unchanged": lambda exam: exam,
    "shaded": lambda exam: [shaded(part) for part in exam],
    "noisy": lambda exam: [noisy(part) for part in exam],
    "wide-ventricles": lambda exam: [with_wide_ventricles(part) for part in exam],
    "dark-mass": lambda exam: [with_dark_mass(part) for part in exam],
    "cropped": lambda exam: [cropped(part) for part in exam],
    "half-outside": lambda exam: [*exam[:-1], half_outside(exam[-1])],
    "every-other-slice": lambda exam: [part.cut(slice(None, None, 2), slice(None), slice(None)) for part in exam],
    "20-weeks-size": lambda exam: resized(exam, 25),
    "38-weeks-size": lambda exam: resized(exam, 48),
    "turned-over": lambda exam: turned_over(exam, 0),
    "turned-and-moved": lambda exam: turned_over(exam, 60),
    "with-body-stacks": lambda exam: exam + [headless(part) for part in exam],
    "body-stacks-only": lambda exam: [headless(part) for part in exam],
    "twins": with_twin,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exam", type=Path, help="a folder with `stacks` and `masks`")
    parser.add_argument("--changes", nargs="+", choices=CHANGES, default=CHANGES)
    parser.add_argument("--weights", type=Path, help="networks that were trained with this subject held out")
    options = parser.parse_args()
    models = load_models(weights=options.weights)
    stacks = {path.name: nifti.read_stack(path) for path in sorted((options.exam / "stacks").glob("*.nii*"))}
    whole = [Marked(stack, nifti.read_mask(options.exam / "masks" / name, stack)) for name, stack in stacks.items()]
    print("change", "dice", "stacks_used", "verdict", "axes", "reasons", sep="\t")
    for name in options.changes:
        exam = CHANGES[name](whole)
        try:
            result = reconstruct([part.stack for part in exam], models)
        except InputError as error:
            print(name, "-", 0, "refused", "-", error, sep="\t", flush=True)
            continue
        found, given = (
            np.concatenate([mask.ravel() for mask in masks])
            for masks in (result.masks.values(), [part.mask for part in exam])
        )
        dice, verdict = 2 * (found & given).sum() / (found.sum() + given.sum()), result.verdict
        used = f"{len(result.used)} of {len(exam)}"
        print(name, f"{dice:.3f}", used, verdict.grade, result.volume.axes, *verdict.reasons, sep="\t", flush=True)


if __name__ == "__main__":
    main()
