"""The DICOM listener. Its settings can change while transfers go on."""

from __future__ import annotations

import logging
import secrets
import threading

from pynetdicom import AE, evt
from pynetdicom.pdu_primitives import A_ASSOCIATE, A_RELEASE
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from pacs_node.net import commitment, receiving
from pacs_node.net.admission import admit
from pacs_node.net.c_store import StoreService
from pacs_node.net.link import Link
from pacs_node.net.server import Server, Terms
from pacs_node.net.tls import server_context
from pacs_node.node import Node
from pacs_node.store.inbox import Inbox
from reconstruction.errors import InputError

log = logging.getLogger(__name__)

MOST_ASSOCIATIONS = 64
PDU_BYTES = 256 * 1024
ACCEPTED = 0
IDLE_S = 300
"""Some scanners keep an association open while they acquire the next stack."""


class DicomListener:
    def __init__(self, node: Node) -> None:
        self._entity = AE(secrets.token_hex(8))  # see `admit`
        self._entity.require_called_aet, self._entity.network_timeout = True, IDLE_S
        self._entity.maximum_associations, self._entity.maximum_pdu_size = MOST_ASSOCIATIONS, PDU_BYTES
        self._entity.add_supported_context(Verification)
        self._node, self.inbox = node, Inbox(node)
        self._server = self._listen(node, _terms(node))

    def reconfigure(self, node: Node) -> None:
        """If this raises, the old settings still hold."""
        old, new, terms = self._node.config.listener, node.config.listener, _terms(node)
        if old.port != new.port:
            before, self._server = self._server, self._listen(node, terms)
            before.close()
        elif old.host != new.host:  # two addresses may not share a port
            self._server.close()
            try:
                self._server = self._listen(node, terms)
            except InputError:
                self._server = self._listen(self._node, self._server.terms)
                raise
        self._node, self._server.terms = node, terms

    def shutdown(self) -> None:
        self._server.close()
        self._entity.shutdown()

    def _listen(self, node: Node, terms: Terms) -> Server:
        host, port = node.config.listener.host, node.config.listener.port
        handlers: list[evt.EventHandlerType] = [
            (evt.EVT_REQUESTED, lambda event: admit(event.assoc, self._node.config.listener)),
            (evt.EVT_ACSE_SENT, self._on_accept),
            (evt.EVT_ACSE_RECV, self._on_acse),
            (evt.EVT_N_EVENT_REPORT, lambda event: commitment.on_report(event, self._node)),
            (evt.EVT_ABORTED, _on_abort),
        ]
        try:
            server = self._entity.make_server((host, port), evt_handlers=handlers, server_class=Server, terms=terms)
        except OSError as error:
            raise InputError(
                f"Cannot listen on {host}:{port}: {error.strerror}. Check the listener's settings."
            ) from error
        assert isinstance(server, Server)
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        log.info("%s is listening on %s:%d.", node.config.listener.ae_title, host, port)
        return server

    def _on_accept(self, event: evt.Event) -> None:
        """Just before the acceptance is sent, so that no message can come first."""
        association, primitive = event.assoc, getattr(event, "primitive", None)
        if not isinstance(primitive, A_ASSOCIATE) or primitive.result != ACCEPTED:
            return
        sender = receiving.Sender(
            association.requestor.ae_title, association.acceptor.ae_title, association.requestor.address
        )
        StoreService(association, lambda request: receiving.store(request, sender, self._node, self.inbox))

    def _on_acse(self, event: evt.Event) -> None:
        """A sender that has been released finds its exam in the job list."""
        if isinstance(getattr(event, "primitive", None), A_RELEASE):
            self.inbox.file(self._node)


def _terms(node: Node) -> Terms:
    settings = node.config.listener
    return Terms(server_context(settings.tls) if settings.tls else None, settings.largest_object_mb * 2**20)


def _on_abort(event: evt.Event) -> None:
    if isinstance(link := event.assoc.dul.socket, Link) and link.over_limit:
        log.warning("Broke off with %s: an object is over listener.largest_object_mb.", event.assoc.requestor.ae_title)
