"""One DICOM exam to its volume, derived series and report: the same job for the worker and the command line."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from dicom_io.derived import write_derived
from dicom_io.exam import Exam
from dicom_io.planes import PLANES, Plane
from reconstruction.models import Models
from reconstruction.pipeline import reconstruct
from reconstruction.report import SERIES, write_report, write_volume
from reconstruction.result import Reconstruction
from reconstruction.settings import Settings
from reconstruction.stopwatch import Stopwatch


def process_exam(
    exam: Exam,
    models: Models,
    settings: Settings,
    out: Path,
    stopwatch: Stopwatch,
    planes: Sequence[Plane] = PLANES,
    version: int = 1,
) -> Reconstruction:
    result = reconstruct(exam.stacks, models, settings, stopwatch=stopwatch)
    with stopwatch.stage("write"):
        write_volume(result, out)
        write_derived(result, exam, out / SERIES, planes, version)
    write_report(result, exam.set_aside, stopwatch.seconds(), out)
    return result
