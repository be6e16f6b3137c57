"""The HTTP server, with its TLS and its limits."""

from __future__ import annotations

import logging
import socket

import uvicorn

from pacs_node.console.app import HEADERS, create_app
from pacs_node.console.visit import Console
from reconstruction.errors import InputError

log = logging.getLogger(__name__)

MOST_CONNECTIONS = 500
"""More are answered 503 at once."""
STOP_LIMIT_S = 3


def prepare(console: Console) -> tuple[uvicorn.Server, socket.socket]:
    settings = console.editor.node().config.console
    tls, host, port = settings.tls, settings.host, settings.port
    options = uvicorn.Config(
        create_app(console),
        ssl_certfile=tls.certificate if tls else None,
        ssl_keyfile=tls.key if tls else None,
        ssl_keyfile_password="",  # or OpenSSL would wait for one at the terminal
        headers=HEADERS,
        server_header=False,
        proxy_headers=False,  # a caller could name any address, and escape the limit on login attempts
        access_log=False,
        log_config=None,
        lifespan="off",
        ws="none",
        limit_concurrency=MOST_CONNECTIONS,
        timeout_graceful_shutdown=STOP_LIMIT_S,
    )
    try:
        options.load()
    except OSError as error:
        raise InputError(f"console.tls needs a PEM certificate and its unencrypted key: {error}") from error
    try:
        listening = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"{error.strerror}. Change console.host or console.port.") from error
    # Connections inherit it. Without it, each page waits 40 ms between its headers and its body.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    log.info("The console is listening on %s:%d%s.", host, port, ", with TLS" if tls else "")
    return uvicorn.Server(options), listening
