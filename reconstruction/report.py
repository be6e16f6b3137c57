"""The files that every reconstruction leaves: the volume, the picture and the report."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from reconstruction import RESEARCH_USE, __version__, nifti
from reconstruction.picture import before_and_after
from reconstruction.result import Reconstruction

VOLUME, PICTURE, REPORT, MASKS, SERIES = "volume.nii.gz", "before-and-after.png", "report.json", "masks", "dicom"


def write_volume(result: Reconstruction, out: Path) -> None:
    nifti.write(out / VOLUME, result.volume.voxels, result.volume.affine, RESEARCH_USE)
    before_and_after(result).save(out / PICTURE, compress_level=1)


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
            {"name": placed.stack.name, "orientation_group": placed.orientation_group} for placed in result.used
        ],
        "not_used": dict(set_aside) | result.dropped,
        "slices": [
            {
                "stack": placed.stack.name,
                "index": int(index),
                "weight": round(float(weight), 3),
                "volume_from_scanner": np.round(pose.astype(float), 6).tolist(),
            }
            for placed in result.used
            for index, weight, pose in zip(placed.indices, placed.weights, placed.volume_from_scanner, strict=True)
        ],
    }
    (out / REPORT).write_text(json.dumps(report, indent=1))
