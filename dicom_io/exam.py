"""Reads the files of one exam into stacks, with a reason for everything that is set aside."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset

from dicom_io.choosing import Candidate, reasons_to_leave_out
from dicom_io.files import File, Files, SeriesKey, read_headers, with_pixels
from dicom_io.stacking import Run, split_series
from reconstruction.errors import InputError
from reconstruction.stack import Stack

NOT_CHOSEN = "it was not chosen"


@dataclass(frozen=True)
class Series:
    name: str
    key: SeriesKey
    files: tuple[File, ...]
    runs: dict[str, Run]
    """By stack name, used or not."""
    reason: str | None
    """Why it has no runs."""


@dataclass(frozen=True)
class Exam:
    stacks: tuple[Stack, ...]
    sources: dict[str, tuple[Dataset, ...]]
    """The header of each slice of each stack."""
    set_aside: dict[str, str]
    """Reasons by the name of a stack, a series or a file. Neither holds anything that the sender wrote but numbers."""
    series: tuple[Series, ...]
    lost_files: tuple[File, ...]
    """Those that gave no slice, unless their series' reason says so already."""

    @property
    def headers(self) -> dict[str, Dataset]:
        """One image's header for each stack."""
        return {name: headers[0] for name, headers in self.sources.items()}


def read_exam(paths: Sequence[Path], chosen: Collection[str] | None = None) -> Exam:
    """`chosen` limits it to the stacks that it names: by stack name, series name or Series Instance UID."""
    exam = survey(paths, chosen)
    if not exam.stacks:
        counts = Counter(reason.rstrip(".") for reason in exam.set_aside.values())
        reasons = "; ".join(f"{count} because {reason}" for reason, count in counts.most_common())
        raise InputError(f"There is no usable stack among {len(paths)} files. Set aside: {reasons or 'none'}.")
    return exam


def survey(paths: Sequence[Path], chosen: Collection[str] | None = None) -> Exam:
    """As `read_exam`, but an exam with no usable stack is no error."""
    return assemble(read_headers(paths), chosen)


def assemble(headers: Sequence[File], chosen: Collection[str] | None = None) -> Exam:
    files = with_pixels(headers)
    all_series, candidates = _sort_into_series(files), []
    set_aside = {series.name: series.reason for series in all_series if series.reason}
    for series in all_series:
        for name, run in series.runs.items():
            names = {name, series.name, f"series-{series.key.number}", series.key.uid}
            if reason := run.reason or (NOT_CHOSEN if chosen is not None and names.isdisjoint(chosen) else None):
                set_aside[name] = reason
                continue
            try:
                candidates.append(Candidate(run.as_stack(name, files.stored), run, series.key.frame_of_reference))
            except InputError as error:
                set_aside[name] = str(error)
    set_aside |= reasons_to_leave_out(candidates)
    used = [candidate for candidate in candidates if candidate.stack.name not in set_aside]
    told = {series.key: series.reason for series in all_series}
    lost = tuple(f for f in files.files if f.reason and (f.series is None or f.reason != told[f.series]))
    return Exam(
        stacks=tuple(candidate.stack for candidate in used),
        sources={each.stack.name: tuple(frame.header for frame in each.run.frames) for each in used},
        set_aside=set_aside | {file.name: str(file.reason) for file in lost},
        series=tuple(all_series),
        lost_files=lost,
    )


def _sort_into_series(files: Files) -> list[Series]:
    members: dict[SeriesKey, list[File]] = defaultdict(list)
    for file in files.files:
        if file.series:
            members[file.series].append(file)
    sharing, seen, found = Counter(key.number for key in members), Counter[int](), []
    for key in sorted(members):
        seen[key.number] += 1
        name = f"series-{key.number}" + (f".{seen[key.number]}" if sharing[key.number] > 1 else "")
        frames = [frame for file in members[key] for frame in file.frames]
        runs, reason = (split_series(frames, files.content), None) if frames else ([], members[key][0].reason)
        named = {f"{name}-{number}" if len(runs) > 1 else name: run for number, run in enumerate(runs, 1)}
        found.append(Series(name, key, tuple(members[key]), named, reason))
    return found
