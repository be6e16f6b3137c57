"""Opens the job table, on SQLite or PostgreSQL, and brings its schema up to date."""

from __future__ import annotations

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import alembic.command
import alembic.config
import alembic.util
from sqlalchemy import URL, Engine, create_engine, event, make_url
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from reconstruction.errors import InputError

LOCK_WAIT_S = 60
STALLED_HOLDER_S = 20
"""PostgreSQL takes the write lock away from a host that froze while it held it."""
WRITE_LOCK = {"sqlite": "BEGIN IMMEDIATE", "postgresql": "SELECT pg_advisory_xact_lock(1718973298)"}


class DatabaseError(InputError):
    """The job table cannot be opened."""


class Database:
    """Writers take turns, across all hosts, so what a transaction has read stays true until it commits."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._turn = threading.Lock()  # threads queue here: SQLite's own waiting sleeps, and is not fair

    @contextmanager
    def begin(self) -> Iterator[Session]:
        with self._turn, self.read() as session, session.begin():
            session.connection().exec_driver_sql(WRITE_LOCK[self.engine.name])
            yield session

    def read(self) -> Session:
        return Session(self.engine, expire_on_commit=False)


def open_database(place: Path | str) -> Database:
    """`place` is an SQLite file or a PostgreSQL address."""
    database = Database(_sqlite(place) if isinstance(place, Path) else _postgresql(place))
    settings = alembic.config.Config()
    settings.set_main_option("script_location", "pacs_node.store:migrations")
    try:
        with database.begin() as session:
            settings.attributes["connection"] = session.connection()
            alembic.command.upgrade(settings, "head")
    except alembic.util.CommandError as error:
        database.engine.dispose()
        raise InputError("The job table was written by a newer fetal-svr; install that version again.") from error
    except DBAPIError as error:
        database.engine.dispose()
        raise DatabaseError(f"The job table cannot be opened: {str(error.orig).splitlines()[0]}") from error
    return database


def _sqlite(path: Path) -> Engine:
    if not path.exists():  # SQLite would make it readable by all. Closing a file that is open would drop its locks.
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": LOCK_WAIT_S},
        max_overflow=-1,
        hide_parameters=True,
    )
    event.listen(engine, "connect", _prepare)
    return engine


def _prepare(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # leaves BEGIN to `Database.begin`
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;")


def _postgresql(address: str) -> Engine:
    limits = f"-c lock_timeout={LOCK_WAIT_S}s -c idle_in_transaction_session_timeout={STALLED_HOLDER_S}s"
    try:
        return create_engine(
            make_url(address).set(drivername="postgresql+psycopg"),
            connect_args={"connect_timeout": 10, "tcp_user_timeout": 30_000, "keepalives_idle": 10, "options": limits},
            pool_pre_ping=True,
            hide_parameters=True,
        )
    except ImportError as error:
        raise InputError("PostgreSQL needs more packages; install fetal-svr[cluster].") from error
