"""Leases: how one worker holds a job or a delivery, and how it passes on when that worker dies."""

from __future__ import annotations

import secrets
import time
from dataclasses import dataclass
from typing import TypeVar

from sqlalchemy import update
from sqlalchemy.orm import Session

from pacs_node.store.database import Database
from pacs_node.store.tables import Delivery, Job

Work = TypeVar("Work", Job, Delivery)


@dataclass(frozen=True)
class Holder:
    name: str
    """The same after a restart, so that a worker can give up at once what it held when it died."""
    lease_s: float


def take(work: Work, holder: Holder) -> None:
    work.lease, work.holder, work.due_at = secrets.token_hex(8), holder.name, time.time() + holder.lease_s
    work.attempts += 1


def still_held(session: Session, work: Work) -> Work | None:
    """The current row, unless another attempt has taken it over."""
    current = session.get_one(type(work), work.id)
    return current if current.lease == work.lease else None


def renew(database: Database, work: Work, lease_s: float) -> None:
    table = type(work)
    with database.begin() as session:
        session.execute(
            update(table).where(table.id == work.id, table.lease == work.lease).values(due_at=time.time() + lease_s)
        )


def end_all(database: Database, holder: str, refund: bool) -> None:
    """For when that worker is not running. With `refund`, the attempt that was cut short does not count."""
    with database.begin() as session:
        for table in (Job, Delivery):
            session.execute(
                update(table)
                .where(table.due_at.is_not(None), table.lease.is_not(None), table.holder == holder)
                .values(due_at=time.time(), lease=None, attempts=table.attempts - int(refund))
            )
