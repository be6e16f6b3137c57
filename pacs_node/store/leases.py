"""Leases: how one worker holds a job or a delivery, and how it passes on when that worker dies."""

from __future__ import annotations

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from pacs_node.store.database import Database
from pacs_node.store.tables import Delivery, Job

LEASE_S = 20.0
"""A living worker renews its lease four times in this span."""

Work = TypeVar("Work", Job, Delivery)


def next_due(session: Session, table: type[Work]) -> Work | None:
    return session.scalars(select(table).where(table.due_at <= time.time()).order_by(table.due_at).limit(1)).first()


def take(work: Work) -> None:
    work.lease, work.due_at = secrets.token_hex(8), time.time() + LEASE_S
    work.attempts += 1


def still_held(session: Session, work: Work) -> Work | None:
    """The current row, unless another attempt has taken it over."""
    current = session.get_one(type(work), work.id)
    return current if current.lease == work.lease else None


@contextmanager
def renewing(database: Database, work: Work) -> Iterator[None]:
    done, table = threading.Event(), type(work)

    def renew() -> None:
        while not done.wait(LEASE_S / 4):
            with database.begin() as session:
                session.execute(
                    update(table)
                    .where(table.id == work.id, table.lease == work.lease)
                    .values(due_at=time.time() + LEASE_S)
                )

    thread = threading.Thread(target=renew, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def end_all(database: Database, refund: bool) -> None:
    """For when no worker is running. With `refund`, the attempts that were cut short do not count."""
    with database.begin() as session:
        for table in (Job, Delivery):
            session.execute(
                update(table)
                .where(table.lease.is_not(None))
                .values(due_at=0, lease=None, attempts=table.attempts - int(refund))
            )
