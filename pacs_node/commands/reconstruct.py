"""`fetal-svr reconstruct`: the node's job, on files."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from pacs_node.cli import NOT_PASSED
from pacs_node.commands.engine_options import settings_from
from pacs_node.commands.inputs import find_inputs
from pacs_node.logs import silence_quoting_libraries
from reconstruction.api import reconstruct_files
from reconstruction.errors import InputError
from reconstruction.models import Models, load_models
from reconstruction.report import SHEET, VOLUME, prepare_output
from reconstruction.result import Reconstruction
from reconstruction.settings import Settings
from reconstruction.stopwatch import Stopwatch


def run(options: Namespace) -> int:
    out: Path = options.out
    inputs = find_inputs(options.inputs, [out, *filter(None, [options.masks])])
    if options.masks and not inputs.stacks:
        raise InputError("--masks goes with NIfTI stacks, and the input holds none.")
    settings = settings_from(options)
    _announce("load_models")
    models = load_models(options.device, options.weights)
    prepare_output(out, [*options.inputs, *filter(None, [options.masks])])
    if inputs.stacks:
        result = reconstruct_files(inputs.stacks, models, settings, options.masks, out, Stopwatch(_announce))
    else:
        result = _from_dicom(inputs.others, models, settings, out)
    _list_unused(result.dropped)
    print(f"Verdict: {result.verdict.grade}", *result.verdict.reasons, sep="\n  ")
    print(f"Volume: {out / VOLUME}\nCheck it by: {out / SHEET}")
    return 0 if result.verdict.grade == "pass" else NOT_PASSED


def _from_dicom(paths: Sequence[Path], models: Models, settings: Settings, out: Path) -> Reconstruction:
    from dicom_io.exam import read_exam
    from pacs_node.processing import process_exam

    silence_quoting_libraries()
    stopwatch = Stopwatch(_announce)
    with stopwatch.stage("read"):
        exam = read_exam(paths)
    _list_unused(exam.set_aside)
    return process_exam(exam, models, settings, out, stopwatch)


def _announce(stage: str) -> None:
    print(f"{stage.replace('_', ' ').capitalize()} ...", file=sys.stderr, flush=True)


def _list_unused(reasons: Mapping[str, str]) -> None:
    for reason, count in Counter(reasons.values()).items():
        first = next(name for name, given in reasons.items() if given == reason)
        print(f"Not used: {first}{f' and {count - 1} more' * (count > 1)}, because {reason}", file=sys.stderr)
