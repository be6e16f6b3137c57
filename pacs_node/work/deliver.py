"""The delivery task."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Literal

from dicom_io.notice import write_notice
from pacs_node.config import Destination
from pacs_node.delivery import transport
from pacs_node.delivery.errors import DeliveryError, UnreachableError
from pacs_node.dry_run import read_headers
from pacs_node.logs import describe
from pacs_node.net import commitment
from pacs_node.node import Node
from pacs_node.store import deliveries, leases, outbox
from pacs_node.store.files import appearing_whole, make_durably
from pacs_node.store.tables import Delivery
from pacs_node.work.pulse import renewing
from pacs_node.worklist import source_paths
from reconstruction.errors import InputError
from reconstruction.report import SERIES

log = logging.getLogger(__name__)

KINDS: dict[str, Literal["held", "failed", "doubt"]] = {outbox.HELD: "held", outbox.NO_VOLUME: "failed"}


def deliver_next(node: Node, holder: leases.Holder) -> None:
    """Safe to run twice: a repeat sends the stored files, so the destination sees the same UIDs."""
    if (delivery := deliveries.claim(node.database, holder)) is None:
        return
    try:
        with renewing(node, delivery):
            _deliver(node, delivery)
    except Exception as error:  # retried whatever it was
        reason = str(error) if isinstance(error, InputError) else describe(error)
        log.warning("Delivery attempt %d: %s", delivery.attempts, reason, extra={"job": delivery.job_id})
        deliveries.record_failure(node.database, delivery, reason, isinstance(error, UnreachableError))


def _deliver(node: Node, delivery: Delivery) -> None:
    job, destination = delivery.job, node.config.destinations.get(delivery.destination)
    if destination is None:
        raise UnreachableError(f"{delivery.destination} is no longer under destinations; put it back.")
    name = f"job-{job.id}-v{job.version}-{job.exam[:8]}"
    if delivery.notice:
        series, name = _notice(node, delivery, delivery.notice), f"{name}-notice-{delivery.id}"
    else:
        series = node.folder.result(str(job.result)) / SERIES
    paths = transport.send(node.config, destination, series, name)
    if isinstance(destination, Destination) and destination.commitment:
        commitment.request(node, delivery, destination, paths)
    else:
        deliveries.record_success(node.database, delivery)


def _notice(node: Node, delivery: Delivery, lines: list[str]) -> Path:
    """Stored at the first attempt, and reused by every later one."""
    job, folder = delivery.job, node.folder.result(f"{delivery.job_id}-notice-{delivery.id}")
    if not folder.exists():
        if (source := next(read_headers(source_paths(node, job)), None)) is None:
            raise DeliveryError("The exam's images are missing from the data folder, so no notice can be addressed.")
        make_durably(folder.parent)
        with appearing_whole(folder) as partial:
            write_notice(source[1], lines[0], lines[1:], partial, job.version, KINDS.get(lines[0], "doubt"))
    return folder
