"""The files that a user names on the command line."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydicom.misc import is_dicom

from reconstruction import nifti
from reconstruction.errors import InputError
from reconstruction.report import MASKS


@dataclass(frozen=True)
class Inputs:
    """Either NIfTI stacks, or files to be tried as DICOM."""

    stacks: list[Path]
    others: list[Path]


def find_inputs(named: Sequence[Path], skipped: Sequence[Path]) -> Inputs:
    """Folders are searched in full, less hidden files, folders of masks and the `skipped` folders."""
    files: set[Path] = set()
    for path in named:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        inner = [folder.resolve() for folder in skipped if not path.resolve().is_relative_to(folder.resolve())]
        for file in path.rglob("*") if path.is_dir() else [path]:
            unwanted = any(part.startswith(".") or part == MASKS for part in file.relative_to(path).parts)
            if file.is_file() and not unwanted and not any(map(file.resolve().is_relative_to, inner)):
                files.add(file)
    stacks, others = sorted(filter(nifti.is_nifti, files)), sorted(file for file in files if not nifti.is_nifti(file))
    if stacks and any(map(is_dicom, others)):
        raise InputError("The input holds both NIfTI and DICOM files, which may not be one patient's. Give one kind.")
    return Inputs(stacks, others)
