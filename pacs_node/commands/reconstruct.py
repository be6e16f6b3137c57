"""`fetal-svr reconstruct`: the node's job, on files."""

from __future__ import annotations

import shutil
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from pacs_node.cli import NOT_PASSED
from pacs_node.commands.engine_options import settings_from
from pacs_node.commands.inputs import find_inputs
from pacs_node.logs import silence_quoting_libraries
from reconstruction import nifti
from reconstruction.errors import InputError
from reconstruction.masking.choose import check_count
from reconstruction.models import Models, load_models
from reconstruction.pipeline import reconstruct
from reconstruction.report import MASKS, PICTURE, REPORT, SERIES, SHEET, SUPPORT, VOLUME, write_report, write_volume
from reconstruction.result import Reconstruction
from reconstruction.settings import Settings
from reconstruction.stopwatch import Stopwatch


def run(options: Namespace) -> int:
    out: Path = options.out
    inputs = find_inputs(options.inputs, [out, *filter(None, [options.masks])])
    if options.masks and not inputs.stacks:
        raise InputError("--masks goes with NIfTI stacks, and the input holds none.")
    _prepare_output(out, [*options.inputs, *filter(None, [options.masks])])
    settings = settings_from(options)
    _announce("load_models")
    models = load_models(options.device, options.weights)
    if inputs.stacks:
        result = _from_nifti(inputs.stacks, options.masks, models, settings, out)
    else:
        result = _from_dicom(inputs.others, models, settings, out)
    _list_unused(result.dropped)
    print(f"Verdict: {result.verdict.grade}", *result.verdict.reasons, sep="\n  ")
    print(f"Volume: {out / VOLUME}\nCheck it by: {out / SHEET}")
    return 0 if result.verdict.grade == "pass" else NOT_PASSED


def _from_nifti(
    paths: Sequence[Path], mask_folder: Path | None, models: Models, settings: Settings, out: Path
) -> Reconstruction:
    check_count(len(paths))
    stopwatch = Stopwatch(_announce)
    with stopwatch.stage("read"):
        stacks = [nifti.read_stack(path) for path in paths]
        masks = (
            [nifti.read_mask(mask_folder / path.name, stack) for path, stack in zip(paths, stacks, strict=True)]
            if mask_folder
            else None
        )
    result = reconstruct(stacks, models, settings, masks, stopwatch)
    with stopwatch.stage("write"):
        write_volume(result, out)
        for stack in stacks:
            nifti.write(
                out / MASKS / f"{stack.name}.nii.gz", result.masks[stack.name].T.view(np.uint8), nifti.affine_of(stack)
            )
    write_report(result, {}, stopwatch.seconds(), out)
    return result


def _from_dicom(paths: Sequence[Path], models: Models, settings: Settings, out: Path) -> Reconstruction:
    from dicom_io.exam import read_exam
    from pacs_node.processing import process_exam

    silence_quoting_libraries()
    stopwatch = Stopwatch(_announce)
    with stopwatch.stage("read"):
        exam = read_exam(paths)
    _list_unused(exam.set_aside)
    return process_exam(exam, models, settings, out, stopwatch)


def _prepare_output(out: Path, inputs: Sequence[Path]) -> None:
    """An earlier result is removed whole, so that two patients never share the folder. Nothing else is touched."""
    if any(
        path.resolve() == out.resolve() or path.resolve().is_relative_to((out / name).resolve())
        for path in inputs
        for name in (MASKS, SERIES)
    ):
        raise InputError(f"The result would overwrite its own input in {out}. Choose another --out.")
    if (out / REPORT).exists() and (out / PICTURE).exists():
        for name in (MASKS, SERIES):
            shutil.rmtree(out / name, ignore_errors=True)
        for name in (VOLUME, SUPPORT, PICTURE, SHEET, REPORT, "series.json"):
            (out / name).unlink(missing_ok=True)
    if foreign := [name for name in (MASKS, SERIES, VOLUME, REPORT) if (out / name).exists()]:
        raise InputError(
            f"{out / foreign[0]} is not part of an earlier result, and would be overwritten. Choose another --out."
        )
    out.mkdir(parents=True, exist_ok=True)


def _announce(stage: str) -> None:
    print(f"{stage.replace('_', ' ').capitalize()} ...", file=sys.stderr, flush=True)


def _list_unused(reasons: Mapping[str, str]) -> None:
    for reason, count in Counter(reasons.values()).items():
        first = next(name for name, given in reasons.items() if given == reason)
        print(f"Not used: {first}{f' and {count - 1} more' * (count > 1)}, because {reason}", file=sys.stderr)
