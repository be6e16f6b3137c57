"""The DICOM listener. It answers Success only once an object is on disk and in the job table."""

from __future__ import annotations

import hashlib
import logging

from pydicom import Dataset
from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRLittleEndian
from pynetdicom import AE, ALL_TRANSFER_SYNTAXES, AllStoragePresentationContexts, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from dicom_io.patient import exam_key
from dicom_io.sequence import reason_to_skip
from pacs_node.config import Config
from pacs_node.logs import describe
from pacs_node.rules import matching_rules
from pacs_node.sockets import NO_STALLS
from pacs_node.store import jobs
from pacs_node.store.database import Database
from pacs_node.store.files import DataFolder, write_durably
from reconstruction.errors import InputError

log = logging.getLogger(__name__)

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
MOST_ASSOCIATIONS = 64
PDU_BYTES = 256 * 1024
SYNTAXES = [ExplicitVRLittleEndian] + [
    syntax for syntax in ALL_TRANSFER_SYNTAXES if syntax not in (ExplicitVRLittleEndian, DeflatedExplicitVRLittleEndian)
]
"""Explicit VR comes first, as it keeps the types of private attributes. Deflate has no bound on what it unpacks to."""


def start_listener(config: Config, database: Database) -> AE:
    settings, entity = config.listener, AE(config.listener.ae_title)
    entity.require_called_aet, entity.require_calling_aet = True, list(settings.callers)
    entity.maximum_associations, entity.maximum_pdu_size = MOST_ASSOCIATIONS, PDU_BYTES
    entity.add_supported_context(Verification)
    for context in AllStoragePresentationContexts:
        entity.add_supported_context(str(context.abstract_syntax), SYNTAXES)
    handlers = [(evt.EVT_C_STORE, _on_store, [config, database]), (evt.EVT_REJECTED, _on_rejected), *NO_STALLS]
    try:
        entity.start_server((settings.host, settings.port), block=False, evt_handlers=handlers)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}. Check the listener's settings."
        ) from error
    return entity


def _on_store(event: evt.Event, config: Config, database: Database) -> int:
    folder, content = DataFolder(config.data_dir), event.encoded_dataset()
    try:
        if arrival := _identify(event, config):
            path = folder.instance(arrival.exam, arrival.digest)
            write_durably(path, content)
            jobs.record_arrival(database, arrival, config.rules)
            return SUCCESS
        path = folder.unreadable(hashlib.sha256(content).hexdigest()[:32])
        write_durably(path, content)
        log.warning("Refused an object that cannot be parsed or names no study. It is kept as %s.", path)
        return CANNOT_UNDERSTAND
    except Exception as error:  # whatever went wrong, the sender must keep its copy
        log.error("Refused an object that could not be stored: %s", describe(error))
        return OUT_OF_RESOURCES


def _identify(event: evt.Event, config: Config) -> jobs.Arrival | None:
    try:
        header = event.dataset
        if not header.get("StudyInstanceUID"):
            return None
        rules = matching_rules(config.rules, event.assoc.requestor.ae_title, header)
        return jobs.Arrival(exam_key(header), _digest(header), rules, usable=reason_to_skip(header) is None)
    except Exception:  # pydicom parses lazily, and its errors have no common type
        return None


def _digest(header: Dataset) -> str:
    """Equal for a resend, and different for another image under a reused UID or for a whole copy of a cut one."""
    names = [str(header.get(keyword)) for keyword in ("SeriesInstanceUID", "SOPInstanceUID", "ImagePositionPatient")]
    return hashlib.sha256(repr(names).encode() + (header.get("PixelData") or b"")).hexdigest()[:32]


def _on_rejected(event: evt.Event) -> None:
    request = event.assoc.requestor.primitive
    log.warning(
        "Rejected %r at %s calling %r. Check listener.callers and listener.ae_title.",
        getattr(request, "calling_ae_title", ""),
        event.assoc.requestor.address,
        getattr(request, "called_ae_title", ""),
    )
