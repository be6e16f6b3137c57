"""Signs of life, from which `status` and the console tell what is running."""

from __future__ import annotations

import time
from collections.abc import Sequence

from sqlalchemy import delete, select

from pacs_node.store.database import Database
from pacs_node.store.tables import Process

LISTENER, DISPATCHER, RECONSTRUCT, DELIVER = "listener", "dispatcher", "reconstruct", "deliver"
BEAT_S = 5.0
SILENT_S = 6 * BEAT_S
"""A process that has been silent for this long counts as gone."""


def beat(database: Database, name: str, role: str, queues: Sequence[str] = (), problem: str = "") -> None:
    with database.begin() as session:
        session.merge(Process(name=name, role=role, queues=list(queues), seen_at=time.time(), problem=problem))


def leave(database: Database, name: str) -> None:
    with database.begin() as session:
        session.execute(delete(Process).where(Process.name == name))


def living(database: Database) -> list[Process]:
    with database.read() as session:
        return list(session.scalars(select(Process).where(Process.seen_at > time.time() - SILENT_S).order_by("name")))
