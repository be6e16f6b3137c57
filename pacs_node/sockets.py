"""Event handlers that stop TCP from stalling between the small messages of a C-STORE."""

import socket
from contextlib import suppress

from pynetdicom import evt


def _hurry(event: evt.Event) -> None:
    """Nagle's algorithm and delayed acknowledgements cost 40 ms an image. Linux keeps forgetting TCP_QUICKACK."""
    with suppress(OSError, AttributeError):  # the peer has gone, or the system has no TCP_QUICKACK
        connection = event.assoc.dul.socket.socket  # type: ignore[union-attr]
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # type: ignore[union-attr]
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)  # type: ignore[union-attr]


NO_STALLS: list[evt.EventHandlerType] = [
    (evt.EVT_CONN_OPEN, _hurry),
    (evt.EVT_PDU_SENT, _hurry),
    (evt.EVT_DATA_RECV, _hurry),
]
