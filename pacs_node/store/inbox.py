"""Where an object lies from before its Success until the job table knows it.

The sender waits for one file to be flushed, and never for the job table, which is told many objects at a time.
A file leaves the inbox only after that, so whatever a crash leaves here is simply filed at the next start.
"""

from __future__ import annotations

import logging
import os
import secrets
import threading
import zlib
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path

from pydicom import dcmread

from dicom_io.sequence import is_own_output
from pacs_node.node import Node
from pacs_node.store.arrivals import record_arrivals
from pacs_node.store.files import flush, make_blank, make_durably
from pacs_node.store.identify import Arrival, identify

log = logging.getLogger(__name__)

PREAMBLE_BYTES = 128
BLANKS = 64
"""Files are made this many at a time, so that their folder is not flushed for each image."""
FLUSHERS = 32
"""Flushes that wait together share one commit of the file system's journal."""
BATCH = 500
"""Bounds how long the write lock is held."""


class Inbox:
    def __init__(self, node: Node) -> None:
        self._folder, self._filing, self._refused = node.folder.inbox, threading.Lock(), False
        self._waiting = deque[tuple[Arrival, Path]]()
        self._making, self._blanks = threading.Lock(), list[Path]()
        self._flushers = ThreadPoolExecutor(FLUSHERS)
        make_durably(self._folder)
        for path in sorted(self._folder.iterdir(), key=lambda path: path.stat().st_mtime_ns):
            self._recover(node, path)

    def put(self, meta: bytes, data_set: bytes, identified: Callable[[], Arrival | None]) -> None:
        """`identified` runs while the disk works. If it gives None or raises, the file is not kept."""
        path, arrival = self._take_blank(), None
        try:
            with path.open("r+b") as file:
                file.writelines((_preamble(meta, data_set), meta, data_set))
                file.flush()
                flushed = self._flushers.submit(os.fsync, file.fileno())
                os.sched_yield()  # lets that thread in
                try:
                    found = identified()
                finally:
                    flushed.result()
            arrival = found
        finally:
            if arrival:
                self._waiting.append((arrival, path))
            else:
                path.unlink(missing_ok=True)

    def note_refusal(self) -> None:
        self._refused = True

    def refused_lately(self) -> bool:
        """Since this was last asked."""
        refused, self._refused = self._refused, False
        return refused

    def file(self, node: Node) -> None:
        """All that was put before the call. If it raises, it can be called again."""
        with self._filing:
            for left in range(len(self._waiting), 0, -BATCH):
                batch = [self._waiting[number] for number in range(min(left, BATCH))]
                wanted = record_arrivals(node.database, node.config, [arrival for arrival, _ in batch])
                folders = {node.folder.spool / arrival.exam for arrival, _ in batch}
                for folder in folders:
                    if not folder.is_dir():
                        make_durably(folder)
                for arrival, path in batch:
                    if not path.exists():
                        log.error("A file was taken out of %s; its exam must be sent again.", self._folder)
                    elif (arrival.exam, arrival.digest) in wanted:
                        path.replace(node.folder.instance(arrival.exam, arrival.digest))
                    else:
                        path.unlink()
                    self._waiting.popleft()
                for folder in folders:
                    flush(folder)

    def _take_blank(self) -> Path:
        with self._making:
            if not self._blanks:
                blanks = [self._folder / secrets.token_hex(12) for _ in range(BLANKS)]
                for path in blanks:
                    make_blank(path)
                flush(self._folder)
                self._blanks = blanks
            return self._blanks.pop()

    def _recover(self, node: Node, path: Path) -> None:
        if not (content := path.read_bytes()):
            path.unlink()
            return
        if content[:PREAMBLE_BYTES] != _preamble(content[PREAMBLE_BYTES:]):
            log.warning("Removed an object that a crash cut short. It was never acknowledged.")
            path.unlink()
            return
        with suppress(Exception):  # pydicom's errors have no common type
            header = dcmread(BytesIO(content))
            meta = header.file_meta
            caller, called = str(meta.SendingApplicationEntityTitle), str(meta.ReceivingApplicationEntityTitle)
            if is_own_output(header):
                path.unlink()
                return
            arrival = identify(header, meta.TransferSyntaxUID, caller, called, node.config)
            self._waiting.append((replace(arrival, sender=None if self._knows(arrival) else caller), path))
            return
        make_durably(node.folder.unreadable)
        path.replace(node.folder.unreadable / f"{path.name}.dcm")

    def _knows(self, arrival: Arrival) -> bool:
        return any(other.exam == arrival.exam for other, _ in reversed(self._waiting))


def _preamble(*parts: bytes) -> bytes:
    """A checksum, which tells a whole file from one that a crash cut short."""
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return f"CRC32 {checksum:08x}".encode().ljust(PREAMBLE_BYTES, b"\0")
