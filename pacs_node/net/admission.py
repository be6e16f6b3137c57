"""Who may open an association, and what for."""

from __future__ import annotations

import logging
from functools import cache

from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRLittleEndian
from pynetdicom import ALL_TRANSFER_SYNTAXES, AllStoragePresentationContexts, build_context
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext
from pynetdicom.sop_class import StorageCommitmentPushModel, Verification  # type: ignore[attr-defined]

from pacs_node.config import Listener

log = logging.getLogger(__name__)

SYNTAXES = [ExplicitVRLittleEndian] + [
    syntax for syntax in ALL_TRANSFER_SYNTAXES if syntax not in (ExplicitVRLittleEndian, DeflatedExplicitVRLittleEndian)
]
"""Explicit VR comes first, as it keeps the types of private attributes. Deflate has no bound on what it unpacks to."""
SOP_CLASSES = {
    Verification,
    StorageCommitmentPushModel,
    *(one.abstract_syntax for one in AllStoragePresentationContexts),
}
PERMANENTLY, BY_THE_USER = 1, 1
UNKNOWN_CALLER, UNKNOWN_CALLED = 3, 7


def admit(association: Association, settings: Listener) -> None:
    """The server answers to a title that nobody knows until this has run, so an error in here lets nobody in."""
    request, address = association.requestor.primitive, association.requestor.address
    assert request is not None
    calling, called = request.calling_ae_title, request.called_ae_title
    named = [caller for caller in settings.callers if caller.ae_title == calling]
    if not any(caller.may_call_from(address) for caller in named):
        reason, remedy = UNKNOWN_CALLER, "its addresses under listener.callers" if named else "listener.callers"
    elif called not in settings.called_titles:
        reason, remedy = UNKNOWN_CALLED, "listener.ae_title and listener.aliases"
    else:
        proposed = {context.abstract_syntax for context in request.presentation_context_definition_list}
        association.acceptor.supported_contexts = [_context(str(uid)) for uid in proposed & SOP_CLASSES]
        association.acceptor.ae_title = called
        return
    log.warning("Rejected %r at %s calling %r. Check %s.", calling, address, called, remedy)
    association.acse.send_reject(PERMANENTLY, BY_THE_USER, reason)
    association.kill()


@cache
def _context(sop_class: str) -> PresentationContext:
    """Only those proposed are handed to pynetdicom, which would copy all of them for each association."""
    context = build_context(sop_class, list(map(str, SYNTAXES)))
    if sop_class == StorageCommitmentPushModel:
        context.scu_role = context.scp_role = True  # a PACS that reports calls us, yet is the provider
    return context
