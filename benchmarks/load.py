"""Many senders and many exams: python -m benchmarks.load [--exams N] [--senders N].

The senders start at once, beside connections that stay silent, and the node works through every exam without a restart.
Two phantoms take turns, so that pixels in the wrong exam would show. The exit code is 0 if no exam is lost or mixed.
"""

from __future__ import annotations

import argparse
import json
import socket
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import pydicom

from pacs_node import status
from pacs_node.loopback import HOST
from tests.helpers import wait_for
from tests.node import ledger
from tests.node.peers import storescp, storescu
from tests.node.site import CHEAP_RULE, new_site, small_exam

SILENT_CONNECTIONS = 100
SIZES = (0.6, 0.66)
QUIET_SECONDS = 10
"""Twenty senders share one listener, so each pauses for longer than it would alone."""


def footprint(pid: int) -> dict[str, int]:
    """Resident MB of each kind of process, and the listener's open files and threads."""
    serve, megabytes = psutil.Process(pid), defaultdict[str, int](int)
    for process in (serve, *serve.children(recursive=True)):
        role = next((word for word in process.cmdline() if word in ("reconstruct", "deliver")), "serve")
        megabytes[f"{role}_mb"] += process.memory_info().rss // 2**20
    return {**megabytes, "serve_files": serve.num_fds(), "serve_threads": serve.num_threads()}


def wrong_pixels(pacs: Path, exams: list[ledger.Sent]) -> list[str]:
    """Each volume must be nearer to the first volume of its own phantom than to that of the other."""
    brightness = defaultdict[str, float](float)
    for image in map(pydicom.dcmread, pacs.glob("MR*.dcm")):
        brightness[image.PatientID] += float(image.pixel_array.sum())
    first = np.array([brightness[exam.patient] for exam in exams[: len(SIZES)]])
    return [
        f"{exam.patient}: the other phantom's pixels"
        for number, exam in enumerate(exams)
        if np.abs(first - brightness[exam.patient]).argmin() != number % len(SIZES)
    ]


def run(folder: Path, count: int, senders: int) -> dict[str, object]:
    templates = [small_exam(folder / f"template-{size}", size) for size in SIZES]
    exams = [ledger.prepare(templates[number % len(SIZES)], folder, number) for number in range(count)]
    with ExitStack() as stack:
        site = stack.enter_context(new_site(folder, rules=[CHEAP_RULE | {"quiet_seconds": QUIET_SECONDS}]))
        stack.enter_context(storescp(folder / "pacs", site.pacs_port))
        serve, port, after = stack.enter_context(site.serving()), site.address.port, {}
        wait_for(lambda: status.node_status(site.node).healthy)
        for _ in range(SILENT_CONNECTIONS):
            stack.enter_context(socket.create_connection((HOST, port)))
        start, refused = time.monotonic(), 0
        with ThreadPoolExecutor(senders) as pool:
            for done in range(senders, count + senders, senders):
                refused += list(pool.map(lambda exam: storescu(port, exam.paths), exams[done - senders : done])).count(
                    False
                )
                wait_for(site.is_idle, 900)
                after[min(done, count)] = footprint(serve.pid)
        return {
            "exams": count,
            "senders_at_once": senders,
            "transfers_refused": refused,
            "seconds": round(time.monotonic() - start),
            "after_exams": after,
            "faults": ledger.faults(site, exams, folder / "pacs")
            + wrong_pixels(folder / "pacs", exams)
            + ledger.leaks(site.log.read_bytes()),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exams", type=int, default=200)
    parser.add_argument("--senders", type=int, default=20)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        result = run(Path(scratch), options.exams, options.senders)
    print(json.dumps(result))
    raise SystemExit(bool(result["faults"]))
