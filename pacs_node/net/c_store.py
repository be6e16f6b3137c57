"""Answers C-STORE requests in the thread that reads them, and leaves every other message to pynetdicom.

pynetdicom makes a Dataset of each command and hands it between two polling threads, which takes as long as all the
rest of receiving an image. A command is a flat list of implicit VR little endian elements (PS3.7 6.3.1 and 9.3.1).
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from dataclasses import dataclass

from pydicom.uid import UID
from pynetdicom.association import Association
from pynetdicom.pdu_primitives import P_DATA

from pacs_node.net.link import Link

GROUP_LENGTH, SOP_CLASS, FIELD, MESSAGE_ID, ANSWER_TO = 0x0000, 0x0002, 0x0100, 0x0110, 0x0120
DATA_SET_TYPE, STATUS, SOP_INSTANCE = 0x0800, 0x0900, 0x1000
REQUEST, RESPONSE, NO_DATA_SET = b"\x01\x00", b"\x01\x80", b"\x01\x01"
IS_COMMAND, IS_LAST = 1, 2
"""The bits of a fragment's first byte."""
LONGEST_COMMAND, LONGEST_UID = 2**16, 64
ELEMENT = struct.Struct("<HHI")


@dataclass(frozen=True)
class StoreRequest:
    sop_class: bytes
    sop_instance: bytes
    syntax: UID
    data_set: bytes


class StoreService:
    def __init__(self, association: Association, store: Callable[[StoreRequest], int]) -> None:
        """`store` gives the status. An error in here aborts the association, so the sender keeps its copy."""
        self._association, self._store = association, store
        self._syntaxes = {one.context_id: one.transfer_syntax[0] for one in association.accepted_contexts}
        self._pass_on = association.dimse.receive_primitive
        self._request: dict[int, bytes] | None = None
        self._gathered = bytearray()
        association.dimse.receive_primitive = self._receive  # type: ignore[method-assign]

    def _receive(self, primitive: P_DATA) -> None:
        for context, fragment in primitive.presentation_data_value_list:
            is_command = bool(fragment[0] & IS_COMMAND)
            if not is_command and self._request is None:
                self._pass_on(_primitive(context, fragment))
                continue
            self._gathered += memoryview(fragment)[1:]
            if is_command and (self._request or len(self._gathered) > LONGEST_COMMAND):
                self._broken()
            elif fragment[0] & IS_LAST:
                whole, self._gathered = bytes(self._gathered), bytearray()
                (self._on_command if is_command else self._on_data_set)(context, whole)

    def _on_command(self, context: int, encoded: bytes) -> None:
        command = _decode(encoded)
        if command.get(FIELD) != REQUEST:
            self._pass_on(_primitive(context, bytes([IS_COMMAND | IS_LAST]) + encoded))
        elif (
            all(0 < len(command.get(name, b"")) <= LONGEST_UID for name in (SOP_CLASS, SOP_INSTANCE, MESSAGE_ID))
            and command.get(DATA_SET_TYPE) != NO_DATA_SET
        ):
            self._request = command
        else:
            self._broken()

    def _on_data_set(self, context: int, data_set: bytes) -> None:
        request, self._request, link = self._request, None, self._association.dul.socket
        if request is None or context not in self._syntaxes or not isinstance(link, Link):
            self._broken()
            return
        link.message_ended()
        status = self._store(StoreRequest(request[SOP_CLASS], request[SOP_INSTANCE], self._syntaxes[context], data_set))
        answer = {
            SOP_CLASS: request[SOP_CLASS],
            FIELD: RESPONSE,
            ANSWER_TO: request[MESSAGE_ID],
            DATA_SET_TYPE: NO_DATA_SET,
            STATUS: status.to_bytes(2, "little"),
            SOP_INSTANCE: request[SOP_INSTANCE],
        }
        self._association.dul.send_pdu(_primitive(context, bytes([IS_COMMAND | IS_LAST]) + _encode(answer)))

    def _broken(self) -> None:
        self._request, self._gathered = None, bytearray()
        self._association.dul.event_queue.put("Evt19")  # "invalid PDU", on which the state machine aborts


def _primitive(context: int, fragment: bytes) -> P_DATA:
    primitive = P_DATA()
    primitive.presentation_data_value_list.append((context, fragment))
    return primitive


def _decode(encoded: bytes) -> dict[int, bytes]:
    values, start = {}, 0
    while start + ELEMENT.size <= len(encoded):
        _, element, length = ELEMENT.unpack_from(encoded, start)
        start += ELEMENT.size + length
        values[element] = encoded[start - length : start]
    return values


def _encode(values: dict[int, bytes]) -> bytes:
    body = b"".join(ELEMENT.pack(0, element, len(value)) + value for element, value in values.items())
    return ELEMENT.pack(0, GROUP_LENGTH, 4) + len(body).to_bytes(4, "little") + body
