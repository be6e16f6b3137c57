"""Opens the SQLite job table, and brings its schema up to date."""

from __future__ import annotations

import sqlite3
from pathlib import Path

import alembic.command
import alembic.config
import alembic.util
from sqlalchemy import URL, create_engine, event
from sqlalchemy.orm import Session, sessionmaker

from reconstruction.errors import InputError

Database = sessionmaker[Session]
LOCK_WAIT_S = 60


def open_database(path: Path) -> Database:
    """Transactions take the write lock as they begin, so what one has read stays true until it commits."""
    engine = create_engine(
        URL.create("sqlite", database=str(path)), connect_args={"timeout": LOCK_WAIT_S}, max_overflow=-1
    )
    event.listen(engine, "connect", _prepare)
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE"))
    settings = alembic.config.Config()
    settings.set_main_option("script_location", "pacs_node.store:migrations")
    with engine.begin() as settings.attributes["connection"]:
        try:
            alembic.command.upgrade(settings, "head")
        except alembic.util.CommandError as error:
            raise InputError(f"{path} was written by a newer fetal-svr; install that version again.") from error
    return sessionmaker(engine, expire_on_commit=False)


def _prepare(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # leaves BEGIN to the listener above
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;")
