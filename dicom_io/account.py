"""How an exam was read, as plain data for `fetal-svr inspect` and the console."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dicom_io.exam import Exam
from dicom_io.stacking import Run
from reconstruction.errors import InputError
from reconstruction.orientation import group_by_orientation
from reconstruction.stack import Stack


def account(exam: Exam, dropped: Mapping[str, str] | None = None) -> dict[str, Any]:
    """`dropped` holds the engine's reasons. Only `description` and `uid` are the sender's words."""
    reasons = exam.set_aside | dict(dropped or {})
    groups, names = _orientation_groups(exam, reasons), {series.key: series.name for series in exam.series}
    return {
        "series": [
            {
                "name": series.name,
                "number": series.key.number,
                "uid": series.key.uid,
                "description": series.files[0].description,
                "images": sum(len(file.frames) or 1 for file in series.files),
                "reason": series.reason,
                "stacks": [_stack(name, run, groups.get(name), reasons.get(name)) for name, run in series.runs.items()],
            }
            for series in exam.series
        ],
        "files": [
            {"name": file.name, "series": file.series and names[file.series], "reason": file.reason}
            for file in exam.lost_files
        ],
    }


def write_account(exam: Exam, path: Path, dropped: Mapping[str, str] | None = None) -> None:
    path.write_text(json.dumps(account(exam, dropped), indent=1))


def _stack(name: str, run: Run, group: int | None, reason: str | None) -> dict[str, Any]:
    first, times_s = run.frames[0], run.times_s
    return {
        "name": name,
        "slices": len(run.frames),
        "rows": first.shape[0],
        "columns": first.shape[1],
        "pixel_mm": np.linalg.norm(first.steps_mm, axis=1).round(4).tolist(),
        "thickness_mm": first.thickness_mm,
        "spacing_mm": run.spacing_mm and round(run.spacing_mm, 3),
        "timed": times_s is not None and len(set(times_s)) == len(times_s) > 1,
        "orientation_group": group,
        "used": reason is None,
        "reason": reason,
    }


def _orientation_groups(exam: Exam, reasons: Mapping[str, str]) -> dict[str, int]:
    """Stacks in use go first, so that theirs are the numbers that the engine reports."""
    runs = {name: run for series in exam.series for name, run in series.runs.items()}
    outlines = []
    for name in sorted(runs, key=lambda name: name in reasons):
        first = runs[name].frames[0]
        try:
            outlines.append(Stack(name, np.empty((1, 0, 0)), first.origin_mm[None], first.steps_mm, thickness_mm=1))
        except InputError:  # its pixels are of no believable size
            continue
    return {stack.name: group for stack, group in zip(outlines, group_by_orientation(outlines), strict=True)}
