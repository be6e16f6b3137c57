"""Sends DICOM files to a destination by C-STORE."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from pydicom.filereader import read_file_meta_info
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import AE, build_context
from pynetdicom.status import code_to_category

from pacs_node.config import Destination
from pacs_node.sockets import NO_STALLS

CONNECT_S = 10


class DeliveryError(Exception):
    """The destination did not take every file. The message says why."""


def send_files(paths: Sequence[Path], calling_ae_title: str, destination: Destination) -> None:
    kinds = {(meta.MediaStorageSOPClassUID, meta.TransferSyntaxUID) for meta in map(read_file_meta_info, paths)}
    # Every peer must take Implicit VR, and pynetdicom converts to it.
    kinds |= {(sop_class, ImplicitVRLittleEndian) for sop_class, syntax in kinds if syntax == ExplicitVRLittleEndian}
    entity, name = AE(calling_ae_title), f"{destination.ae_title} at {destination.host}:{destination.port}"
    entity.connection_timeout = CONNECT_S
    try:
        contexts = [build_context(*kind) for kind in sorted(kinds)]
        association = entity.associate(
            destination.host, destination.port, contexts, destination.ae_title, evt_handlers=NO_STALLS
        )
    except OSError as error:
        raise DeliveryError(f"{name} cannot be reached: {error.strerror}.") from error
    if association.is_rejected:
        raise DeliveryError(f"{name} rejected the association; check that it knows the AE title {calling_ae_title}.")
    if not association.is_established:
        raise DeliveryError(
            f"{name} accepts none of these images." if association.rejected_contexts else f"{name} does not answer."
        )
    try:
        for path in paths:
            status = association.send_c_store(path).get("Status") if association.is_established else None
            if status is None:
                raise DeliveryError(f"{name} broke off during the transfer.")
            if code_to_category(status) not in ("Success", "Warning"):
                raise DeliveryError(f"{name} refused an image with status 0x{status:04X}.")
    finally:
        association.release()
