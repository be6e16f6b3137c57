"""One DICOM exam to its volume, derived series and report: the same job for the worker and the command line."""

from __future__ import annotations

from pathlib import Path

from dicom_io.account import write_account
from dicom_io.derived import write_derived
from dicom_io.exam import Exam
from dicom_io.outputs import Outputs
from reconstruction.models import Models
from reconstruction.pipeline import reconstruct
from reconstruction.report import ACCOUNT, SERIES, write_report, write_volume
from reconstruction.result import Reconstruction
from reconstruction.settings import Settings
from reconstruction.stopwatch import Stopwatch


def process_exam(
    exam: Exam,
    models: Models,
    settings: Settings,
    out: Path,
    stopwatch: Stopwatch,
    outputs: Outputs = Outputs(),
    version: int = 1,
) -> Reconstruction:
    result = reconstruct(exam.stacks, models, settings, stopwatch=stopwatch)
    with stopwatch.stage("write"):
        sheet = write_volume(result, out, exam.set_aside)
        write_derived(result, exam, sheet, out / SERIES, outputs, version)
        write_account(exam, out / ACCOUNT, result.dropped)
    write_report(result, exam.set_aside, stopwatch.seconds(), out)
    return result
