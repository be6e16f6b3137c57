"""Everything that happens to a delivery. It is retried until it succeeds."""

from __future__ import annotations

import time

from pacs_node.store import leases
from pacs_node.store.database import Database
from pacs_node.store.states import State
from pacs_node.store.tables import Delivery

LONGEST_PAUSE_S = 300
"""Pauses double from two seconds up to this."""


def claim(database: Database) -> Delivery | None:
    with database.begin() as session:
        if delivery := leases.next_due(session, Delivery):
            leases.take(delivery)
        return delivery


def record_success(database: Database, claimed: Delivery) -> None:
    with database.begin() as session:
        if delivery := leases.still_held(session, claimed):
            delivery.delivered_at, delivery.due_at, delivery.lease, delivery.reason = time.time(), None, None, ""
            if all(other.delivered_at for other in delivery.job.deliveries):
                delivery.job.move(State.DELIVERED)


def record_failure(database: Database, claimed: Delivery, reason: str) -> None:
    with database.begin() as session:
        if delivery := leases.still_held(session, claimed):
            delivery.due_at, delivery.lease, delivery.reason = (
                time.time() + min(2**delivery.attempts, LONGEST_PAUSE_S),
                None,
                reason,
            )
