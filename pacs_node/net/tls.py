"""TLS contexts: version 1.2 or later, and the peer is always verified."""

from __future__ import annotations

import ssl
from pathlib import Path
from typing import Any

from pacs_node.config import ClientTls
from pacs_node.config.servers import MutualTls
from reconstruction.errors import InputError


class _RememberingSocket(ssl.SSLSocket):
    def connect(self, address: Any) -> None:
        try:
            super().connect(address)
        except OSError as error:
            if isinstance(self.context, ClientContext):
                self.context.failure = explain(error)
            raise


class ClientContext(ssl.SSLContext):
    """Remembers why a handshake failed, which pynetdicom would only log."""

    sslsocket_class = _RememberingSocket
    failure = ""


def server_context(settings: MutualTls) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.verify_mode = ssl.CERT_REQUIRED
    context.num_tickets = 0  # they would wake a peer's select() with no DICOM to read
    _load(context, settings.authority, settings.certificate, settings.key)
    return context


def client_context(settings: ClientTls | None) -> ClientContext:
    context = ClientContext(ssl.PROTOCOL_TLS_CLIENT)
    if settings is None:
        context.load_default_certs()
    else:
        _load(context, settings.authority, settings.certificate, settings.key)
    return context


def explain(error: OSError) -> str:
    text = getattr(error, "verify_message", None) or getattr(error, "reason", None) or error.strerror or str(error)
    return text.replace("_", " ").lower().rstrip(".")


def _load(context: ssl.SSLContext, authority: Path, certificate: Path | None, key: Path | None) -> None:
    context.minimum_version, files = ssl.TLSVersion.TLSv1_2, str(authority)
    try:
        context.load_verify_locations(authority)
        if certificate:
            files = f"{certificate} with {key}"
            context.load_cert_chain(certificate, key, password="")  # with none given, OpenSSL would prompt
    except OSError as error:
        raise InputError(f"{files} cannot be used for TLS: {explain(error)}. Give unencrypted PEM files.") from error
