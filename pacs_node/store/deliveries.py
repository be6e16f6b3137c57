"""Everything that happens to a delivery. It is retried until it succeeds or a person gives it up."""

from __future__ import annotations

import hashlib
import logging
import time
from collections.abc import Iterable

from sqlalchemy import event, select, update
from sqlalchemy.orm import Session

from pacs_node.store import audit, leases
from pacs_node.store.database import Database
from pacs_node.store.states import UNDELIVERED, DeliveryState, State
from pacs_node.store.tables import Delivery

log = logging.getLogger(__name__)

LONGEST_PAUSE_S = 120
"""Pauses double from two seconds up to this."""


def claim(database: Database, holder: leases.Holder) -> Delivery | None:
    due = select(Delivery).where(Delivery.due_at <= time.time()).order_by(Delivery.due_at, Delivery.id).limit(1)
    with database.begin() as session:
        if delivery := session.scalars(due).first():
            if delivery.state == DeliveryState.COMMITTING:
                delivery.reason = "No storage commitment came in time; check that the destination can call the node."
            delivery.move(DeliveryState.PENDING)
            leases.take(delivery, holder)
        return delivery


def record_success(database: Database, claimed: Delivery) -> None:
    with database.begin() as session:
        if delivery := leases.still_held(session, claimed):
            _succeed(session, delivery)


def record_failure(database: Database, claimed: Delivery, reason: str, unreachable: bool = False) -> None:
    """All that waits for an `unreachable` destination waits too, so that its timeouts do not starve the others."""
    with database.begin() as session:
        if delivery := leases.still_held(session, claimed):
            _fail(delivery, reason)
            if unreachable:
                waiting = Delivery.state == DeliveryState.PENDING, Delivery.lease.is_(None)
                session.execute(
                    update(Delivery)
                    .where(Delivery.destination == delivery.destination, Delivery.due_at < delivery.due_at, *waiting)
                    .values(due_at=delivery.due_at, reason=reason)
                )


def expect_commitment(database: Database, claimed: Delivery, transaction: str, uids: Iterable[str]) -> None:
    """Before the request is sent, since the answer may overtake its sender."""
    with database.begin() as session:
        if delivery := leases.still_held(session, claimed):
            delivery.transaction, delivery.expected = transaction, _digest(uids)


def await_commitment(database: Database, claimed: Delivery, limit_s: float) -> None:
    with database.begin() as session:
        if delivery := leases.still_held(session, claimed):
            delivery.move(DeliveryState.COMMITTING, time.time() + limit_s)


def record_commitment(database: Database, destinations: Iterable[str], transaction: str, uids: Iterable[str]) -> bool:
    """Whether one of `destinations` was asked for it. `uids` are the instances that it has committed to keep."""
    asked = select(Delivery).where(Delivery.transaction == transaction, Delivery.destination.in_(list(destinations)))
    with database.begin() as session:
        delivery = session.scalars(asked).first()
        if delivery and delivery.state in UNDELIVERED:
            if delivery.expected == _digest(uids):
                _succeed(session, delivery)
            else:
                _fail(delivery, "The destination did not commit to every image, so they are sent again.")
                log.warning("%s", delivery.reason, extra={"job": delivery.job_id})
        return delivery is not None


def _succeed(session: Session, delivery: Delivery) -> None:
    delivery.move(DeliveryState.DELIVERED)
    job, what = delivery.job, "notice" if delivery.notice else "volume"
    delivery.delivered_at, delivery.reason, job.updated_at = time.time(), "", time.time()
    audit.add(session, audit.NODE, f"delivered {what}", job.id, delivery.destination)
    facts = "The %s is delivered to %s.", what, delivery.destination
    event.listen(session, "after_commit", lambda _: log.info(*facts, extra={"job": job.id}))
    if job.state == State.SENDING and not any(
        one.notice is None and one.state in UNDELIVERED for one in job.deliveries
    ):
        job.move(State.DELIVERED)


def _fail(delivery: Delivery, reason: str) -> None:
    delivery.move(DeliveryState.PENDING, time.time() + min(2 ** min(delivery.attempts, 16), LONGEST_PAUSE_S))
    delivery.reason = reason


def _digest(uids: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(sorted(set(uids))).encode(errors="replace")).hexdigest()
