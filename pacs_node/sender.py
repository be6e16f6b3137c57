"""Sends DICOM files to a destination by C-STORE."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from pydicom import Dataset, dcmread
from pydicom.filereader import read_file_meta_info
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import _config, build_context

from pacs_node.config import Destination
from pacs_node.delivery.errors import DeliveryError
from pacs_node.net.calling import associated, check_answer

_config.STORE_SEND_CHUNKED_DATASET = True  # a path is sent as it is on disk, without parsing it


def send_files(paths: Sequence[Path], calling_ae_title: str, destination: Destination) -> None:
    """A class that the destination does not take is an error, but keeps nothing else from it."""
    kinds = [(meta.MediaStorageSOPClassUID, meta.TransferSyntaxUID) for meta in map(read_file_meta_info, paths)]
    # Every peer must take Implicit VR, and pynetdicom converts to it.
    fallbacks = {kind: (kind[0], ImplicitVRLittleEndian) for kind in kinds if kind[1] == ExplicitVRLittleEndian}
    contexts = [build_context(*kind) for kind in sorted({*kinds, *fallbacks.values()})]
    with associated(calling_ae_title, destination, contexts) as association:
        accepted = {(one.abstract_syntax, one.transfer_syntax[0]) for one in association.accepted_contexts}
        refused = {kind for kind in kinds if kind not in accepted and fallbacks.get(kind) not in accepted}
        for path, kind in zip(paths, kinds, strict=True):
            if kind not in refused:
                try:
                    answer = association.send_c_store(path if kind in accepted else dcmread(path))
                except RuntimeError:  # the association has ended
                    answer = Dataset()
                check_answer(answer, destination, "an image")
    if refused:
        names = ", ".join(sorted(sop_class.name for sop_class, _ in refused))
        raise DeliveryError(f"{destination.address} does not accept {names}; enable that there.")
