"""What `serve` and `worker` share: a watched configuration, child processes, and an orderly stop."""

from __future__ import annotations

import fcntl
import logging
import os
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy.exc import SQLAlchemyError

from pacs_node.node import Node
from pacs_node.store import jobs, leases, processes
from pacs_node.store.files import write_durably
from pacs_node.work.broker import POLL_S
from pacs_node.work.children import Children, Program
from pacs_node.work.reloading import ConfigWatch
from reconstruction.errors import InputError

log = logging.getLogger(__name__)

PAUSE_AFTER_ERROR_S = 2.0


class Host:
    def __init__(self, name: str, node: Node, watch: ConfigWatch) -> None:
        self.name, self.node, self.watch = name, node, watch
        self._children, self._stopping = Children(), False
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._stop_soon)
        signal.signal(signal.SIGHUP, lambda *_: watch.insist())
        self.adopt(node)
        jobs.forgive_interruption(node.database, f"{name}/{processes.RECONSTRUCT}")

    def adopt(self, node: Node) -> None:
        """Workers read this copy, so a bad edit of the file cannot keep one from starting again."""
        path, content = node.folder.running_config(self.name), node.config.model_dump_json(exclude_unset=True).encode()
        if not path.exists() or path.read_bytes() != content:
            write_durably(path, content)
        self.node = node

    def worker(self, role: str, queues: Sequence[str] = ()) -> dict[str, Program]:
        name, config = f"{self.name}/{role}", self.node.config
        arguments = "pacs_node.work", role, name, str(self.node.folder.running_config(self.name)), *queues
        return {name: Program(arguments, (config.device, config.weights_dir) if queues else None)}

    def run(self, programs: Callable[[], Mapping[str, Program]], *duties: Callable[[], None]) -> None:
        """Until SIGTERM. A duty that fails, as on a full disk, is tried again and holds up no other."""
        paused_until = dict.fromkeys((lambda: self._run_only(programs()), *duties), 0.0)
        try:
            while not self._stopping:
                for duty, until in paused_until.items():
                    try:
                        if time.monotonic() > until:
                            duty()
                    except Exception:
                        log.exception("The job table or the data folder cannot be used; trying again.")
                        paused_until[duty] = time.monotonic() + PAUSE_AFTER_ERROR_S
                time.sleep(POLL_S)
        finally:
            with suppress(SQLAlchemyError):  # the leases then run out by themselves
                self._run_only({})

    def _run_only(self, wanted: Mapping[str, Program]) -> None:
        for name in self._children.stop_others(wanted):
            leases.end_all(self.node.database, name, refund=True)
            processes.leave(self.node.database, name)
        self._children.keep_running(wanted)

    def _stop_soon(self, *_: object) -> None:
        self._stopping = True


@contextmanager
def sole_use(lock: Path, refusal: str) -> Iterator[None]:
    try:
        descriptor = os.open(lock, os.O_WRONLY | os.O_CREAT, 0o600)
    except OSError as error:
        raise InputError(f"data_dir {lock.parent} cannot be written: {error.strerror}.") from error
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(refusal) from error
        yield
    finally:
        os.close(descriptor)
