"""Reads the files of one exam into stacks, with a reason for everything that is set aside."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset

from dicom_io.frame import Frame, as_frame, read_header
from dicom_io.patient import exam_key
from dicom_io.stacking import Image, as_stack, split_series
from reconstruction.errors import InputError
from reconstruction.stack import Stack

MOST_FILES = 20_000
MOST_PIXELS = 2**29
"""Of one exam's single-shot images: 2,000 of 512 by 512."""


@dataclass(frozen=True)
class Exam:
    stacks: tuple[Stack, ...]
    headers: dict[str, Dataset]
    """One image's header for each stack."""
    set_aside: dict[str, str]


def read_exam(paths: Sequence[Path]) -> Exam:
    set_aside: dict[str, str] = {}
    series: dict[tuple[int, str, str], list[Image]] = defaultdict(list)
    for frame in _read_frames(paths, set_aside):
        key = (frame.series_number, str(frame.header.get("SeriesInstanceUID")), _frame_of_reference(frame.header))
        try:
            series[key].append(Image(frame, frame.read_pixels()))
        except InputError as error:
            set_aside[str(frame.path)] = str(error)

    stacks, headers, runs_of_number = [], {}, Counter[int]()
    for (number, _, _), images in sorted(series.items()):
        for run in split_series(images):
            runs_of_number[number] += 1
            name = f"series-{number}" + (f"-{runs_of_number[number]}" if runs_of_number[number] > 1 else "")
            try:
                stacks.append(as_stack(name, run))
                headers[name] = run[0].frame.header
            except InputError as error:
                set_aside[name] = str(error)
    if not stacks:
        reasons = "; ".join(f"{count} because {reason}" for reason, count in Counter(set_aside.values()).most_common())
        raise InputError(f"There is no usable stack among {len(paths)} files. Set aside: {reasons or 'none'}.")
    set_aside |= _redundant_or_foreign(headers)
    return Exam(tuple(stack for stack in stacks if stack.name not in set_aside), headers, set_aside)


def _read_frames(paths: Sequence[Path], set_aside: dict[str, str]) -> list[Frame]:
    if len(paths) > MOST_FILES:
        raise InputError(f"There are {len(paths):,} files, and the limit for one exam is {MOST_FILES:,}.")
    frames = []
    for path in paths:
        try:
            frames.append(as_frame(path, read_header(path)))
        except InputError as error:
            set_aside[str(path)] = str(error)
    if (exams := len({exam_key(frame.header) for frame in frames})) > 1:
        raise InputError(f"The files belong to {exams} different patients or studies. Give one exam at a time.")
    if sum(frame.shape[0] * frame.shape[1] for frame in frames) > MOST_PIXELS:
        raise InputError(f"The exam's single-shot images hold over {MOST_PIXELS:,} pixels, which is the limit.")
    return frames


def _frame_of_reference(header: Dataset) -> str:
    return str(header.get("FrameOfReferenceUID") or "")


def _redundant_or_foreign(headers: dict[str, Dataset]) -> dict[str, str]:
    """Siemens can store a series twice, and a copy would agree with its original whatever the motion."""
    descriptions = {name: str(header.get("SeriesDescription") or "") for name, header in headers.items()}
    reasons = {
        name: "it repeats another series without distortion correction"
        for name, text in descriptions.items()
        if text.endswith("_ND") and text.removesuffix("_ND") in descriptions.values()
    }
    frames = {name: _frame_of_reference(header) for name, header in headers.items() if name not in reasons}
    ((commonest, _),) = Counter(frames.values()).most_common(1)
    return reasons | {
        name: "it has another frame of reference than most stacks"
        for name, frame in frames.items()
        if frame != commonest
    }
