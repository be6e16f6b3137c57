"""The delivery task."""

from __future__ import annotations

import logging

from pacs_node.config import Config
from pacs_node.logs import describe
from pacs_node.sender import DeliveryError, send_files
from pacs_node.store import deliveries, leases
from pacs_node.store.database import Database
from pacs_node.store.files import DataFolder

log = logging.getLogger(__name__)


def deliver_next(config: Config, database: Database) -> None:
    """Safe to run twice: a repeat sends the stored files, so the destination sees the same UIDs."""
    if (delivery := deliveries.claim(database)) is None:
        return
    try:
        paths = sorted(DataFolder(config.data_dir).result(str(delivery.job.result)).rglob("*.dcm"))
        if not paths:
            raise DeliveryError("The series are missing from the data folder; restore them.")
        if delivery.destination not in config.destinations:
            raise DeliveryError(f"{delivery.destination} is no longer under destinations; put it back.")
        with leases.renewing(database, delivery):
            send_files(paths, config.listener.ae_title, config.destinations[delivery.destination])
    except Exception as error:  # retried whatever it was
        reason = str(error) if isinstance(error, DeliveryError) else describe(error)
        log.warning("Job %d, delivery attempt %d: %s", delivery.job_id, delivery.attempts, reason)
        deliveries.record_failure(database, delivery, reason)
    else:
        log.info("Job %d: %d images delivered to %s.", delivery.job_id, len(paths), delivery.destination)
        deliveries.record_success(database, delivery)
