"""`fetal-svr demo`: an exam goes through a real node to a small PACS, all on loopback."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
import time
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

import yaml

from dicom_io.frame import UnusableFileError, read_header
from dicom_io.patient import exam_key
from dicom_io.synthetic import write_exam
from pacs_node import actions, worklist
from pacs_node.cli import NOT_PASSED
from pacs_node.commands.inputs import find_inputs
from pacs_node.commands.opening import existing_node
from pacs_node.config import Destination
from pacs_node.delivery.errors import DeliveryError
from pacs_node.logs import silence_quoting_libraries
from pacs_node.loopback import HOST, free_port, running_node, small_pacs
from pacs_node.node import Node
from pacs_node.sender import send_files
from pacs_node.store.files import DataFolder
from pacs_node.store.states import State
from pacs_node.store.tables import Job
from reconstruction import nifti
from reconstruction.errors import InputError
from reconstruction.report import PICTURE, REPORT, SHEET, VOLUME

QUIET_SECONDS = 3
PHANTOM_SEED = 0
MARKER = "demo-node.log"
"""Shows that a folder is an earlier demo's, and may be replaced."""


def run(options: Namespace) -> int:
    out: Path = options.out
    silence_quoting_libraries()
    with tempfile.TemporaryDirectory(prefix="fetal-svr-demo-") as name:
        scratch = Path(name)
        paths = _users_exam(options.exam, out, scratch / "sent") if options.exam else _phantom(scratch / "sent")
        _prepare_output(out, options.exam)
        job = _round_trip(paths, scratch, out)
        if job.result is None or job.verdict is None:
            raise InputError(f"The node made no volume. {job.reason}")
        for file in (PICTURE, REPORT, SHEET, VOLUME):
            shutil.copy(DataFolder(scratch / "data").result(job.result) / file, out)
    print(f"Verdict: {job.verdict}. {job.reason}")
    print(f"The PACS received {len(list((out / 'pacs').rglob('*.dcm')))} images: {out / 'pacs'}")
    print(f"Before and after: {out / PICTURE}")
    return 0 if job.verdict == "pass" else NOT_PASSED


def _phantom(folder: Path) -> list[Path]:
    print("Simulating an exam of a moving fetal phantom ...", flush=True)
    from reconstruction.simulation.exam import phantom_exam

    return write_exam(phantom_exam(PHANTOM_SEED).stacks, folder)


def _users_exam(exam: Path, out: Path, folder: Path) -> list[Path]:
    inputs = find_inputs([exam], [out])
    if inputs.stacks:
        return write_exam([nifti.read_stack(path) for path in inputs.stacks], folder)
    exams = {}
    for path in inputs.others:
        with suppress(UnusableFileError):
            if (header := read_header(path)).get("StudyInstanceUID"):
                exams[path] = exam_key(header)
    if (count := len(set(exams.values()))) != 1:
        raise InputError(f"{exam} must hold one exam, as DICOM or NIfTI, and holds {count}.")
    return list(exams)


def _prepare_output(out: Path, exam: Path | None) -> None:
    if (out / MARKER).exists() and not (exam and exam.resolve().is_relative_to(out.resolve())):
        shutil.rmtree(out / "pacs", ignore_errors=True)
        for file in (PICTURE, REPORT, SHEET, VOLUME, MARKER):
            (out / file).unlink(missing_ok=True)
    elif out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)


def _round_trip(paths: list[Path], scratch: Path, out: Path) -> Job:
    port = free_port()
    with small_pacs(out / "pacs") as pacs:
        config = {
            "data_dir": "data",
            "listener": {"ae_title": "FETALSVR", "host": HOST, "port": port, "callers": ["SCANNER"]},
            "console": {"enabled": False},
            "retention": {"reserve_gb": 0},
            "destinations": {"pacs": pacs.model_dump()},
            "rules": [{"name": "fetal-brain", "quiet_seconds": QUIET_SECONDS, "notices": False, "send_to": ["pacs"]}],
        }
        (scratch / "node.yaml").write_text(yaml.safe_dump(config))
        print(f"Starting a node on {HOST}:{port} and a PACS on {HOST}:{pacs.port} ...", flush=True)
        with running_node(scratch / "node.yaml", port, out / MARKER) as process:
            print(f"Sending {len(paths)} images by C-STORE ...", flush=True)
            try:
                send_files(paths, "SCANNER", Destination(ae_title="FETALSVR", host=HOST, port=port))
            except DeliveryError as error:
                raise InputError(f"{error} See {out / MARKER}.") from error
            with existing_node(scratch / "node.yaml") as node:
                return _follow(node, process)


def _follow(node: Node, process: subprocess.Popen[bytes]) -> Job:
    shown = None
    while process.poll() is None:
        (job,) = worklist.search(node, limit=1).jobs
        if job.state != shown:
            shown = job.state
            print(f"  {shown}", flush=True)
        if job.state == State.HELD:
            print("  (a real node now waits for a person; the demo releases the volume, marked with its verdict)")
            actions.release(node, "demo", job.id)
        if job.state in (State.DELIVERED, State.SET_ASIDE, State.FAILED):
            return job
        time.sleep(0.1)
    raise ChildProcessError(f"The node stopped unexpectedly; see {MARKER} in the output folder.")
