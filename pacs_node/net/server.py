"""Accepts connections. Each must finish its handshake and ask for an association before it takes up a place."""

from __future__ import annotations

import logging
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from socketserver import BaseServer
from typing import Any

from pynetdicom.transport import RequestHandler, ThreadedAssociationServer

from pacs_node.net.link import hurry, read_exactly
from pacs_node.net.tls import explain

log = logging.getLogger(__name__)

SILENCE_S = 30
MOST_WAITING = 256
"""Past this, the connection that has been silent for longest is closed, so that a new one always gets in."""
HEADER_BYTES, ASSOCIATE_REQUEST = 6, 1
LARGEST_REQUEST_BYTES = 2**20


@dataclass(frozen=True)
class Terms:
    tls: ssl.SSLContext | None
    largest_object_bytes: int


class Server(ThreadedAssociationServer):
    """pynetdicom's own shakes hands in the accepting thread, where one silent connection blocks every other."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, *arguments: Any, terms: Terms, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.RequestHandlerClass, self.terms = _Handler, terms
        self._waiting: list[socket.socket] = []
        self._lock = threading.Lock()

    @contextmanager
    def waiting(self, connection: socket.socket) -> Iterator[None]:
        with self._lock:
            self._waiting.append(connection)
            if len(self._waiting) > MOST_WAITING:
                with suppress(OSError):
                    socket.socket.shutdown(self._waiting.pop(0), socket.SHUT_RDWR)
        try:
            yield
        finally:
            with self._lock, suppress(ValueError):
                self._waiting.remove(connection)

    def close(self) -> None:
        """Associations that are open go on."""
        BaseServer.shutdown(self)
        self.server_close()

    def service_actions(self) -> None:
        """pynetdicom collects all garbage on every 60th pass, which stops each transfer for a tenth of a second."""

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.exception("A connection from %s could not be served.", client_address[0])


class _Handler(RequestHandler):
    server: Server

    def handle(self) -> None:
        terms = self.server.terms
        try:
            self.request.settimeout(SILENCE_S)
            if terms.tls:
                self.request = terms.tls.wrap_socket(self.request, server_side=True, do_handshake_on_connect=False)
            with self.server.waiting(self.request):
                first = self._association_request()
        except OSError as error:
            if isinstance(error, ssl.SSLError) and not isinstance(error, ssl.SSLEOFError):
                log.warning("Refused %s in the TLS handshake: %s.", self.client_address[0], explain(error))
            self.request.close()
            return
        association = self._create_association()
        hurry(association, first, terms.largest_object_bytes)
        association.dul.daemon = True
        association.start()

    def _association_request(self) -> bytes:
        header = read_exactly(self.request, HEADER_BYTES)  # the first read shakes hands
        length = int.from_bytes(header[2:])
        if len(header) < HEADER_BYTES or header[0] != ASSOCIATE_REQUEST or length > LARGEST_REQUEST_BYTES:
            if header:
                log.warning("%s sent no DICOM; check whether it should use TLS.", self.client_address[0])
            raise ConnectionAbortedError
        if len(body := read_exactly(self.request, length)) < length:
            raise ConnectionAbortedError
        return bytes(header + body)
