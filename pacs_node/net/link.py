"""A socket for pynetdicom that does not stall between the small messages of a C-STORE, and reads within a limit.

pynetdicom sleeps between looks at its socket and its queues, and has no setting for that. `hurry` replaces both with
ones that wait instead, which leans on its internals: tests/node/test_listener.py shows whether they still hold.
"""

from __future__ import annotations

import queue
import select
import socket
import ssl
import time
from contextlib import suppress
from typing import Any

from pynetdicom import AE, _config, evt
from pynetdicom.association import Association
from pynetdicom.transport import AssociationSocket

_config.LOG_HANDLER_LEVEL = "none"  # its handlers format every message, for a log that is switched off

STALL_S = 60
"""A peer that stops in the middle of a packet for this long has gone."""
BUSY_WAIT_S, IDLE_WAIT_S = 0.001, 0.01
LARGEST_ANSWER_BYTES = 64 * 2**20


class Link(AssociationSocket):
    def __init__(self, plain: AssociationSocket, unread: bytes = b"", most_bytes: int = LARGEST_ANSWER_BYTES) -> None:
        vars(self).update(vars(plain))
        self._unread, self._most_bytes, self._message_bytes = unread, most_bytes, 0
        self._our_turn, self._active_at = False, time.monotonic()

    @property
    def ready(self) -> bool:
        connection, outgoing = self.socket, self.provider_queue
        if self._unread:
            return True
        if self._our_turn:
            self._our_turn = False
            with outgoing.not_empty:
                outgoing.not_empty.wait_for(lambda: outgoing.queue, IDLE_WAIT_S)
            return False
        if connection is None or not self._is_connected or (descriptor := connection.fileno()) < 0:
            time.sleep(BUSY_WAIT_S)
            return super().ready
        if isinstance(connection, ssl.SSLSocket) and connection.pending():
            return True
        poll = select.poll()  # select() cannot take descriptors over 1023
        poll.register(descriptor, select.POLLIN)
        may_send = not self.assoc.is_acceptor and time.monotonic() - self._active_at < 1
        return bool(poll.poll(1000 * (BUSY_WAIT_S if may_send else IDLE_WAIT_S)))

    def recv(self, nr_bytes: int) -> bytearray:
        self._message_bytes, self._active_at = self._message_bytes + nr_bytes, time.monotonic()
        if self._unread:
            wanted, self._unread = self._unread[:nr_bytes], self._unread[nr_bytes:]
            return bytearray(wanted)
        if self._message_bytes > self._most_bytes or self.socket is None:
            raise ConnectionAbortedError
        with suppress(AttributeError):  # Linux alone has it, and keeps forgetting it
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        return read_exactly(self.socket, nr_bytes)

    def send(self, bytestream: bytes) -> None:
        self._active_at = time.monotonic()
        super().send(bytestream)

    def _shutdown_socket(self) -> None:
        """pynetdicom's leaves it open if it was not connected."""
        if connection := self.socket:
            super()._shutdown_socket()
            connection.close()

    @property
    def over_limit(self) -> bool:
        return self._message_bytes > self._most_bytes

    def message_ended(self, our_turn: bool = False) -> None:
        """With `our_turn`, another thread is about to send, and is waited for in place of the peer."""
        self._message_bytes, self._our_turn = 0, our_turn


class CallingEntity(AE):
    def _create_socket(self, *arguments: Any, **options: Any) -> AssociationSocket:
        return Link(super()._create_socket(*arguments, **options))


class _WaitingQueue(queue.Queue[Any]):
    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        return super().get(True, timeout if block else IDLE_WAIT_S)


class _AnswerQueue(queue.Queue[Any]):
    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        """On a busy host, the association's own thread can wake late and take the answer that the caller waits for."""
        if not block:
            raise queue.Empty
        return super().get(True, timeout)


def read_exactly(connection: socket.socket, count: int) -> bytearray:
    """Fewer bytes only if the peer has closed. Memory grows with what arrives, not with what is announced."""
    content = bytearray()
    while len(content) < count and (part := connection.recv(min(count - len(content), 2**18))):
        content += part
    return content


def hurry(association: Association, unread: bytes = b"", most_bytes: int = LARGEST_ANSWER_BYTES) -> None:
    """`unread` was already taken from the socket, and `most_bytes` is for one message."""
    plain = association.dul.socket
    assert plain is not None and plain.socket is not None  # noqa: PT018
    plain.socket.settimeout(STALL_S)
    plain.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Nagle's algorithm costs 40 ms an image
    link = association.dul.socket = Link(plain, unread, most_bytes)
    association.dul._run_loop_delay = 0
    association.bind(evt.EVT_DIMSE_RECV, lambda _: link.message_ended(our_turn=True))
    association.dimse.msg_queue = _WaitingQueue() if association.is_acceptor else _AnswerQueue()


NO_STALLS: list[evt.EventHandlerType] = [(evt.EVT_CONN_OPEN, lambda event: hurry(event.assoc))]
