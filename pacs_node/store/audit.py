"""The audit trail: who sent, viewed, released and changed what. It names jobs, never patients."""

from __future__ import annotations

from sqlalchemy import select
from sqlalchemy.orm import Session

from pacs_node.store.database import Database
from pacs_node.store.tables import AuditEvent

NODE = "(node)"
"""The user of what the node does by itself."""
LONGEST_TEXT = 1000


def plain(text: object, length: int = LONGEST_TEXT) -> str:
    """One line that any database stores and any terminal shows as it is."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text)[:length]).strip()


def add(session: Session, user: str, action: str, job_id: int | None = None, detail: str = "") -> None:
    """In the transaction of the action itself, so that neither is kept without the other."""
    session.add(AuditEvent(user=plain(user), action=action, job_id=job_id, detail=plain(detail)))


def record(database: Database, user: str, action: str, job_id: int | None = None, detail: str = "") -> None:
    with database.begin() as session:
        add(session, user, action, job_id, detail)


def events(database: Database, job_id: int | None = None, offset: int = 0, limit: int = 200) -> list[AuditEvent]:
    """Newest first."""
    query = select(AuditEvent).order_by(AuditEvent.id.desc()).offset(offset).limit(limit)
    with database.read() as session:
        return list(session.scalars(query if job_id is None else query.where(AuditEvent.job_id == job_id)))
