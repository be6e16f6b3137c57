"""The files that every reconstruction leaves: the volume, the picture and the report."""

from __future__ import annotations

import json
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import MappingProxyType

import numpy as np
from PIL import Image

from reconstruction import RESEARCH_USE, __version__, nifti
from reconstruction.errors import InputError
from reconstruction.pictures.planes import before_and_after
from reconstruction.pictures.sheet import quality_sheet
from reconstruction.result import PlacedStack, Reconstruction

VOLUME, PICTURE, REPORT, MASKS, SERIES = "volume.nii.gz", "before-and-after.png", "report.json", "masks", "dicom"
SUPPORT, SHEET, ACCOUNT = "support.nii.gz", "quality-sheet.png", "series.json"


def prepare_output(out: Path, inputs: Sequence[Path]) -> None:
    """An earlier result is removed whole, so that two patients never share the folder. Nothing else is touched."""
    folders, files = (
        [out / MASKS, out / SERIES],
        [out / name for name in (VOLUME, SUPPORT, PICTURE, SHEET, ACCOUNT, REPORT)],
    )
    for path in map(Path.resolve, inputs):
        if path == out.resolve() or any(path.is_relative_to(own.resolve()) for own in folders + files):
            raise InputError(f"The result would overwrite its own input in {out}. Choose another folder for it.")
    if (out / REPORT).exists() and (out / PICTURE).exists():
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
        for file in files:
            file.unlink(missing_ok=True)
    if foreign := [path for path in folders + files if path.exists()]:
        raise InputError(
            f"{foreign[0]} is not part of an earlier result, and would be overwritten. Choose another folder."
        )
    out.mkdir(parents=True, exist_ok=True)


def write_volume(result: Reconstruction, out: Path, set_aside: Mapping[str, str] = MappingProxyType({})) -> Image.Image:
    """With its support map and pictures. Returns the quality sheet."""
    percent = np.round(100 * result.support.voxels).clip(0, 100).astype(np.uint8)
    with ThreadPoolExecutor() as pool:  # zlib lets go of the interpreter while it compresses
        writes = [
            pool.submit(nifti.write, out / VOLUME, result.volume.voxels, result.volume.affine, RESEARCH_USE),
            pool.submit(nifti.write, out / SUPPORT, percent, result.support.affine, RESEARCH_USE),
        ]
        out.mkdir(parents=True, exist_ok=True)
        writes.append(pool.submit(before_and_after(result).save, out / PICTURE, compress_level=1))
        sheet = quality_sheet(result, set_aside)
        sheet.save(out / SHEET, compress_level=1)
    for write in writes:
        write.result()
    return sheet


def write_report(result: Reconstruction, set_aside: Mapping[str, str], seconds: Mapping[str, float], out: Path) -> None:
    """`set_aside` holds the reason for each input that never became a stack."""
    report = {
        "verdict": result.verdict.grade,
        "reasons": result.verdict.reasons,
        "evidence": result.verdict.evidence,
        "axes": result.volume.axes,
        "notice": RESEARCH_USE,
        "software": __version__,
        "models": result.models,
        "seconds": dict(seconds),
        "stacks": [
            {
                "name": placed.stack.name,
                "orientation_group": placed.orientation_group,
                "quality": placed.quality,
                "remark": placed.remark,
            }
            for placed in result.used
        ],
        "not_used": dict(set_aside) | result.dropped,
        "slices": [entry for placed in result.used for entry in _slice_entries(placed)],
    }
    (out / REPORT).write_text(json.dumps(report))


def _slice_entries(placed: PlacedStack) -> list[dict[str, object]]:
    columns = {
        "index": placed.indices,
        "shot": placed.shots,
        "weight": placed.weights.astype(float).round(3),
        "turn_degrees": placed.turns_degrees.astype(float).round(2),
        "shift_mm": placed.shifts_mm.astype(float).round(2),
        "volume_from_scanner": placed.volume_from_scanner.astype(float).round(6),
    }
    rows = zip(*(values.tolist() for values in columns.values()), strict=True)
    return [{"stack": placed.stack.name} | dict(zip(columns, row, strict=True)) for row in rows]
