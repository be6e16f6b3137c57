"""The Python API: NIfTI stacks in, a volume with its verdict out."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import numpy as np

from reconstruction import nifti
from reconstruction.errors import InputError, NoBrainError
from reconstruction.masking.choose import check_count
from reconstruction.models import Models, load_models
from reconstruction.pipeline import reconstruct
from reconstruction.report import MASKS, prepare_output, write_report, write_volume
from reconstruction.result import Reconstruction
from reconstruction.settings import Settings
from reconstruction.stack import Stack
from reconstruction.stopwatch import Stopwatch

__all__ = [
    "InputError",
    "Models",
    "NoBrainError",
    "Reconstruction",
    "Settings",
    "Stack",
    "load_models",
    "reconstruct",
    "reconstruct_files",
]


def reconstruct_files(
    stacks: Iterable[str | PathLike[str]],
    models: Models,
    settings: Settings = Settings(),
    masks: str | PathLike[str] | None = None,
    out: str | PathLike[str] | None = None,
    stopwatch: Stopwatch | None = None,
) -> Reconstruction:
    """`masks` is a folder with a mask under each stack's file name. `out` gets what `fetal-svr reconstruct` writes."""
    if isinstance(stacks, str | PathLike):
        raise InputError("Give a list of NIfTI files, one for each stack.")
    paths, stopwatch = [Path(path) for path in stacks], stopwatch or Stopwatch()
    check_count(len(paths))
    mask_paths = [] if masks is None else [Path(masks) / path.name for path in paths]
    if out is not None:
        prepare_output(Path(out), paths + mask_paths)
    with stopwatch.stage("read"):
        read = [nifti.read_stack(path) for path in paths]
        outlines = [nifti.read_mask(path, stack) for path, stack in zip(mask_paths, read, strict=False)]
    result = reconstruct(read, models, settings, outlines or None, stopwatch)
    if out is not None:
        with stopwatch.stage("write"):
            write_volume(result, Path(out))
            for stack in read:
                mask = result.masks[stack.name].T.view(np.uint8)
                nifti.write(Path(out, MASKS, f"{stack.name}.nii.gz"), mask, nifti.affine_of(stack))
        write_report(result, {}, stopwatch.seconds(), Path(out))
    return result
