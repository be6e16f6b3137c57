"""A node and a small PACS on this machine, for the demo and the tests."""

from __future__ import annotations

import hashlib
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pynetdicom import AE, AllStoragePresentationContexts, evt

from pacs_node.config import Destination
from pacs_node.net.link import NO_STALLS

HOST = "127.0.0.1"
START_LIMIT_S = 60


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def small_pacs(folder: Path, port: int = 0) -> Iterator[Destination]:
    """Keeps what it is sent, one folder for each series number."""

    def store(event: evt.Event) -> int:
        name = hashlib.sha256(str(event.dataset.SOPInstanceUID).encode()).hexdigest()[:8]
        path = (
            folder / f"series-{int(event.dataset.SeriesNumber)}" / f"{int(event.dataset.InstanceNumber):04}-{name}.dcm"
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(event.encoded_dataset())
        return 0

    entity = AE("PACS")
    entity.supported_contexts = AllStoragePresentationContexts
    server = entity.start_server((HOST, port), block=False, evt_handlers=[(evt.EVT_C_STORE, store), *NO_STALLS])
    assert server is not None
    try:
        yield Destination(ae_title="PACS", host=HOST, port=server.server_address[1])
    finally:
        entity.shutdown()


@contextmanager
def running_node(config_path: Path, port: int, log_path: Path) -> Iterator[subprocess.Popen[bytes]]:
    """`fetal-svr serve`, from when its listener answers."""
    with log_path.open("ab") as log:
        command = [sys.executable, "-P", "-m", "pacs_node", "serve", "--config", str(config_path)]
        node = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        if not wait_for_port(port, node):
            raise ChildProcessError(f"The node did not start; see {log_path}.")
        yield node
    finally:
        node.terminate()
        node.wait()


def wait_for_port(port: int, process: subprocess.Popen[bytes]) -> bool:
    deadline = time.monotonic() + START_LIMIT_S
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(ConnectionError), socket.create_connection((HOST, port)):
            return True
        time.sleep(0.1)
    return False
