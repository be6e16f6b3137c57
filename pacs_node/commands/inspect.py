"""`fetal-svr inspect`: how DICOM files are read, without reconstructing them."""

from __future__ import annotations

import json
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from dicom_io.account import account
from dicom_io.exam import assemble
from dicom_io.files import File, read_headers
from dicom_io.patient import cannot_be_pregnant
from pacs_node.commands.inputs import find_inputs
from pacs_node.logs import silence_quoting_libraries
from reconstruction.errors import InputError


def run(options: Namespace) -> int:
    silence_quoting_libraries()
    if not (paths := find_inputs(options.inputs, []).others):
        raise InputError("The input holds no DICOM files.")
    exams = [_account(files) for files in _by_exam(read_headers(paths))]
    if options.json:
        print(json.dumps({"exams": exams}, indent=1))
        return 0
    for number, exam in enumerate(exams, 1):
        if len(exams) > 1:
            print(f"\nExam {number} of {len(exams)}")
        for line in _lines(exam):  # descriptions and paths are the sender's, and may hold terminal controls
            print("".join(letter if letter.isprintable() else "?" for letter in line))
    return 0


def _by_exam(files: Sequence[File]) -> list[list[File]]:
    """Where there are several exams, the files that belong to none of them form a last group."""
    known = {file.exam for file in files if file.frames}
    if len(known) < 2:
        return [list(files)]
    exams: dict[str | None, list[File]] = defaultdict(list)
    for file in sorted(files, key=lambda file: file.exam not in known):
        exams[file.exam if file.exam in known else None].append(file)
    return list(exams.values())


def _account(files: Sequence[File]) -> dict[str, Any]:
    exam = assemble(files)
    told = account(exam)
    for entry, file in zip(told["files"], exam.lost_files, strict=True):
        entry["path"] = str(file.path)
    return told | {"cannot_be_pregnant": any(map(cannot_be_pregnant, exam.headers.values()))}


def _lines(exam: dict[str, Any]) -> Iterator[str]:
    for series in exam["series"]:
        yield "  ".join(filter(None, [series["name"], series["description"], _count(series["images"], "image")]))
        if series["reason"]:
            yield f"  not used: {series['reason']}"
        for stack in series["stacks"]:
            yield f"  {stack['name']}: {_geometry(stack)}"
            yield "    used" if stack["used"] else f"    not used: {stack['reason']}"
    for file in exam["files"]:
        yield f"{file['path']}: not used: {file['reason']}"
    groups = [stack["orientation_group"] for series in exam["series"] for stack in series["stacks"] if stack["used"]]
    yield f"{_count(len(groups), 'usable stack')} in {_count(len(set(groups)), 'orientation')}."
    if exam["cannot_be_pregnant"]:
        yield "The patient is male or a young child, so the node would set this exam aside."


def _geometry(stack: dict[str, Any]) -> str:
    across_mm, down_mm = stack["pixel_mm"]
    parts = [
        f"{_count(stack['slices'], 'slice')} of {stack['columns']}x{stack['rows']}",
        f"{across_mm:.3g}x{down_mm:.3g} mm",
        stack["thickness_mm"] and f"{stack['thickness_mm']:.3g} mm thick",
        stack["spacing_mm"] and f"{stack['spacing_mm']:.3g} mm apart",
        stack["timed"] and "timed",
        stack["orientation_group"] is not None and f"orientation {stack['orientation_group']}",
    ]
    return ", ".join(part for part in parts if part)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
