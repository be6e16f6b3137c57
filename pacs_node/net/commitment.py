"""Storage commitment: asks a destination to vouch for what it was sent, and takes its report."""

from __future__ import annotations

import logging
import threading
from collections.abc import Sequence
from pathlib import Path

from pydicom import Dataset
from pydicom.filereader import read_file_meta_info
from pydicom.uid import generate_uid
from pynetdicom import build_context, evt
from pynetdicom.sop_class import (  # type: ignore[attr-defined]
    StorageCommitmentPushModel,
    StorageCommitmentPushModelInstance,
)

from pacs_node.config import Destination
from pacs_node.net.calling import associated, check_answer
from pacs_node.node import Node
from pacs_node.store import deliveries
from pacs_node.store.tables import Delivery

log = logging.getLogger(__name__)

REQUEST = 1
SUCCESS, PROCESSING_FAILURE, INVALID_ARGUMENT = 0x0000, 0x0110, 0x0115
SAME_ASSOCIATION_S = 1.0
"""A destination may report at once. Most call back later."""


def request(node: Node, delivery: Delivery, destination: Destination, paths: Sequence[Path]) -> None:
    asked, reported, answered = Dataset(), threading.Event(), threading.Event()
    asked.TransactionUID, asked.ReferencedSOPSequence = generate_uid(None), [_reference(path) for path in paths]
    deliveries.expect_commitment(node.database, delivery, asked.TransactionUID, _uids(asked, "ReferencedSOPSequence"))

    def on_early_report(event: evt.Event) -> tuple[int, None]:
        answer = on_report(event, node)
        reported.set()
        return answer

    def on_sent(_event: evt.Event) -> None:
        if reported.is_set():
            answered.set()

    handlers: list[evt.EventHandlerType] = [
        (evt.EVT_N_EVENT_REPORT, on_early_report),
        (evt.EVT_DATA_SENT, on_sent),
    ]
    contexts = [build_context(StorageCommitmentPushModel)]
    with associated(node.config.listener.ae_title, destination, contexts, handlers) as association:
        answer, _ = association.send_n_action(
            asked, REQUEST, StorageCommitmentPushModel, StorageCommitmentPushModelInstance
        )
        check_answer(answer, destination, "storage commitment")
        answered.wait(SAME_ASSOCIATION_S)
    deliveries.await_commitment(node.database, delivery, destination.commitment_seconds)


def on_report(event: evt.Event, node: Node) -> tuple[int, None]:
    peer = (event.assoc.requestor if event.assoc.is_acceptor else event.assoc.acceptor).ae_title
    names = [name for name, one in node.config.destinations.items() if getattr(one, "ae_title", None) == peer]
    try:
        report = event.event_information
        committed = _uids(report, "ReferencedSOPSequence") - _uids(report, "FailedSOPSequence")
        known = deliveries.record_commitment(node.database, names, str(report.TransactionUID), committed)
    except Exception:  # the images are then sent again, and the request repeated
        log.exception("A storage commitment report of %s could not be recorded.", peer)
        return PROCESSING_FAILURE, None
    return (SUCCESS if known else INVALID_ARGUMENT), None


def _reference(path: Path) -> Dataset:
    meta, item = read_file_meta_info(path), Dataset()
    item.ReferencedSOPClassUID = meta.MediaStorageSOPClassUID
    item.ReferencedSOPInstanceUID = meta.MediaStorageSOPInstanceUID
    return item


def _uids(dataset: Dataset, sequence: str) -> set[str]:
    return {str(item.ReferencedSOPInstanceUID) for item in dataset.get(sequence) or ()}
