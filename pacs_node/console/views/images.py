"""An exam's pixels for the viewer, and its files to download."""

from __future__ import annotations

import threading
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

import numpy as np
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, JSONResponse, Response

from dicom_io.exam import read_exam
from pacs_node import worklist
from pacs_node.console.views.exam import opened, result_json
from pacs_node.console.visit import Visit
from pacs_node.console.voxels import grey_bytes, hang, stack_white
from reconstruction import nifti
from reconstruction.report import PICTURE, REPORT, SHEET, SUPPORT, VOLUME
from reconstruction.result import Volume
from reconstruction.stack import Stack

DOWNLOADS = (VOLUME, SUPPORT, SHEET, PICTURE, REPORT)
BYTES = "application/octet-stream"
KEPT_STACKS = 4
"""A stack's geometry and its pixels are asked for together, and a reader flips between a few."""

_reading = threading.Lock()
"""One exam is decoded at a time, so that readers cannot take the workers' memory."""


def volume_geometry(visit: Visit) -> Response:
    volume = _volume(visit, VOLUME)
    return JSONResponse(
        {"shape": volume.voxels.shape, "voxel_mm": volume.voxel_mm, "origin_mm": volume.origin_mm.tolist()}
    )


def volume_greys(visit: Visit) -> Response:
    volume = _volume(visit, VOLUME)
    return Response(grey_bytes(volume.voxels, volume.white), media_type=BYTES)


def volume_support(visit: Visit) -> Response:
    return Response(_volume(visit, SUPPORT).voxels.astype(np.uint8).tobytes(), media_type=BYTES)


def stack_geometry(visit: Visit) -> Response:
    detail = opened(visit)
    report = result_json(detail.result, REPORT)
    return JSONResponse(asdict(hang(_stack(visit, detail), report["slices"] if report else [])))


def stack_greys(visit: Visit) -> Response:
    stack = _stack(visit, opened(visit))
    return Response(grey_bytes(stack.pixels, stack_white(stack)), media_type=BYTES)


def download(visit: Visit) -> Response:
    """Named by the job's number, never by the patient."""
    name, job = visit.request.path_params["name"], visit.number("job")
    if name not in DOWNLOADS:
        raise HTTPException(404)
    path = _result_file(visit, name)
    visit.audit("downloaded", job, name)
    disposition = "inline" if path.suffix == ".png" else "attachment"
    media_type = "application/gzip" if path.suffix == ".gz" else None
    return FileResponse(path, media_type=media_type, filename=f"job-{job}-{name}", content_disposition_type=disposition)


def _result_file(visit: Visit, name: str) -> Path:
    folder = opened(visit).result
    if folder is None or not (folder / name).is_file():
        raise HTTPException(404, f"This job has no {name}.")
    return folder / name


def _volume(visit: Visit, name: str) -> Volume:
    """The node writes every volume on an upright RAS grid."""
    path = _result_file(visit, name)
    voxels, affine = nifti.read_array(path)
    return Volume(voxels, float(affine[0, 0]), affine[:3, 3], result_json(path.parent, REPORT)["axes"])


def _stack(visit: Visit, detail: worklist.Detail) -> Stack:
    paths = tuple(worklist.source_paths(visit.node, detail.job))
    with _reading:
        return _read_stack(paths, visit.request.path_params["name"])


@lru_cache(KEPT_STACKS)
def _read_stack(paths: tuple[Path, ...], name: str) -> Stack:
    if stack := next((stack for stack in read_exam(paths, [name]).stacks if stack.name == name), None):
        return stack
    raise HTTPException(404, "The exam has no such stack.")
