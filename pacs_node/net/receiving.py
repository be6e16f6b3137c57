"""Takes one object. It answers Success only once the object is on disk."""

from __future__ import annotations

import hashlib
import logging
import struct
from dataclasses import dataclass, field, replace
from io import BytesIO

from pydicom.filereader import read_dataset
from pynetdicom import PYNETDICOM_IMPLEMENTATION_UID

from dicom_io.sequence import is_own_output
from pacs_node.net.c_store import StoreRequest
from pacs_node.node import Node
from pacs_node.store.files import write_durably
from pacs_node.store.identify import Arrival, identify
from pacs_node.store.inbox import PREAMBLE_BYTES, Inbox

log = logging.getLogger(__name__)

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
META_VERSION = struct.pack("<HH2s2xI", 2, 1, b"OB", 2) + b"\0\1"


@dataclass(frozen=True)
class Sender:
    caller: str
    called: str
    address: str
    exams: set[str] = field(default_factory=set)
    """Those that it has sent images of, in this association."""


class _UnreadableError(Exception):
    """The object cannot be parsed, or names no study."""


def store(request: StoreRequest, sender: Sender, node: Node, inbox: Inbox) -> int:
    try:
        if not node.has_room():
            return OUT_OF_RESOURCES
        meta = _file_header(request, sender)
        try:
            inbox.put(meta, request.data_set, lambda: _identified(request, sender, node))
        except _UnreadableError:
            path = node.folder.unreadable / f"{hashlib.sha256(request.data_set).hexdigest()[:32]}.dcm"
            write_durably(path, bytes(PREAMBLE_BYTES), meta, request.data_set)
            log.warning("Refused an object of %s that cannot be parsed or names no study; see %s.", sender.caller, path)
            return CANNOT_UNDERSTAND
    except Exception:  # whatever went wrong, the sender must keep its copy
        log.exception("Refused an object of %s that could not be stored.", sender.caller)
        inbox.note_refusal()
        return OUT_OF_RESOURCES
    return SUCCESS


def _identified(request: StoreRequest, sender: Sender, node: Node) -> Arrival | None:
    """None for our own output, from a PACS that forwards everything and has the copy that counts."""
    syntax = request.syntax
    try:
        header = read_dataset(BytesIO(request.data_set), syntax.is_implicit_VR, syntax.is_little_endian)
        if is_own_output(header):
            return None
        arrival = identify(header, syntax, sender.caller, sender.called, node.config)
    except Exception as error:  # pydicom parses lazily, and its errors have no common type
        raise _UnreadableError from error
    if arrival.exam in sender.exams:
        return arrival
    sender.exams.add(arrival.exam)
    return replace(arrival, sender=f"{sender.caller} at {sender.address}")


def _file_header(request: StoreRequest, sender: Sender) -> bytes:
    """PS3.10 7.1, less the preamble. pydicom's writer would take a fifth of the time that an image has."""
    elements = META_VERSION + b"".join(
        _element(*one)
        for one in (
            (0x02, b"UI", request.sop_class),
            (0x03, b"UI", request.sop_instance),
            (0x10, b"UI", request.syntax.encode()),
            (0x12, b"UI", PYNETDICOM_IMPLEMENTATION_UID.encode()),
            (0x17, b"AE", sender.caller.encode()),
            (0x18, b"AE", sender.called.encode()),
        )
    )
    return b"DICM" + _element(0, b"UL", len(elements).to_bytes(4, "little")) + elements


def _element(number: int, kind: bytes, value: bytes) -> bytes:
    value += (b"\0" if kind == b"UI" else b" ") * (len(value) % 2)
    return struct.pack("<HH2sH", 2, number, kind, len(value)) + value
