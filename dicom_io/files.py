"""Reads the headers of one exam's files, and the pixels of those that may be used."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydicom import Dataset

from dicom_io.frame import Frame, read_frames, read_header
from dicom_io.geometry import check_series
from dicom_io.patient import exam_key
from dicom_io.pixels import decode
from dicom_io.sequence import DAMAGED_HEADER, UnusableFileError, reason_to_skip_object
from reconstruction.errors import InputError

MOST_FILES = 20_000
MOST_FRAMES = 100_000
MOST_PIXELS = 2**29
"""Of one exam's single-shot images: 2,000 of 512 by 512."""
BAD_PIXELS = "its pixel data are damaged, cut short or in an unsupported compression"


@dataclass(frozen=True, order=True)
class SeriesKey:
    """A UID is not enough, since senders reuse them."""

    number: int
    uid: str
    frame_of_reference: str


@dataclass(frozen=True)
class File:
    name: str
    """By its place in the input: a path may name the patient."""
    path: Path
    exam: str | None = None
    series: SeriesKey | None = None
    description: str = ""
    frames: tuple[Frame, ...] = ()
    reason: str | None = None
    """Why it gave no frames."""


@dataclass(frozen=True)
class Files:
    files: tuple[File, ...]
    stored: dict[Path, np.ndarray]

    def content(self, frame: Frame) -> Hashable:
        """Equal for copies of an image: by its pixels where they were decoded, since UIDs are reused and replaced."""
        if frame.path in self.stored:
            return hashlib.sha256(self.stored[frame.path][frame.index].astype(np.int32).tobytes()).digest()
        return str(frame.header.get("SOPInstanceUID")), frame.index


def read_headers(paths: Sequence[Path]) -> list[File]:
    if len(paths) > MOST_FILES:
        raise InputError(f"There are {len(paths):,} files, and the limit is {MOST_FILES:,}. Give one exam at a time.")
    files, frames = [], 0
    for number, path in enumerate(paths, 1):
        files.append(_read(File(f"file-{number}", path)))
        if (frames := frames + len(files[-1].frames)) > MOST_FRAMES:
            raise InputError(f"The files hold over {MOST_FRAMES:,} frames, which is the limit. Leave some series out.")
    return files


def with_pixels(files: Sequence[File]) -> Files:
    exams = {file.exam for file in files if file.frames}
    if len(exams) > 1:
        raise InputError(f"The files belong to {len(exams)} different patients or studies. Give one exam at a time.")
    files = _within_limits(files)
    wanted = {file.path: file.frames for file in files if any(frame.reason is None for frame in file.frames)}
    if sum(len(frames) * frames[0].shape[0] * frames[0].shape[1] for frames in wanted.values()) > MOST_PIXELS:
        raise InputError(f"The exam's single-shot images hold over {MOST_PIXELS:,} pixels, which is the limit.")
    stored = decode({path: frames[0].header for path, frames in wanted.items()})
    checked = []
    for file in files:
        if file.path in wanted and file.path not in stored:
            file = replace(file, frames=(), reason=BAD_PIXELS)
        if exams and file.exam not in exams:  # not even the name of a stranger's series goes into this exam's account
            file = replace(file, series=None, description="")
        checked.append(file)
    return Files(tuple(checked), stored)


def _within_limits(files: Sequence[File]) -> list[File]:
    frames: dict[SeriesKey | None, list[Frame]] = defaultdict(list)
    for file in files:
        frames[file.series] += file.frames
    refused = {}
    for key, together in frames.items():
        try:
            check_series(together)
        except InputError as error:
            refused[key] = str(error)
    return [replace(f, frames=(), reason=refused[f.series]) if f.series in refused else f for f in files]


def _read(file: File) -> File:
    try:
        header = read_header(file.path)
        description = str(header.get("SeriesDescription") or "")
        file = replace(file, exam=exam_key(header), series=_series_key(header), description=description)
        if reason := reason_to_skip_object(header):
            return replace(file, reason=reason)
        return replace(file, frames=tuple(read_frames(file.path, header)))
    except UnusableFileError as error:
        return replace(file, reason=str(error))
    except Exception:  # pydicom parses each value only when it is first used
        return replace(file, reason=DAMAGED_HEADER)


def _series_key(header: Dataset) -> SeriesKey:
    number = str(header.get("SeriesNumber") or "").strip()
    uid, frame = (str(header.get(keyword) or "") for keyword in ("SeriesInstanceUID", "FrameOfReferenceUID"))
    return SeriesKey(int(number) if number.isdecimal() else 0, uid, frame)
