"""The console's users and their passwords. There is none until `fetal-svr user add` makes one."""

from __future__ import annotations

import re
import threading
from collections.abc import Sequence

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from pacs_node.store import audit
from pacs_node.store.database import Database
from pacs_node.store.tables import User
from reconstruction.errors import InputError

ADMINISTRATOR = "administrator"
SHORTEST_PASSWORD, LONGEST_PASSWORD = 12, 256
LONGEST_NAME = 64

_hasher = PasswordHasher()
_hashing = threading.Semaphore(2)
"""Each Argon2 hash takes 64 MiB, so a crowd at the login page must queue."""


def add(database: Database, actor: str, name: str, role: str, password: str) -> None:
    if not re.fullmatch(r"\w[\w.@-]*", name) or len(name) > LONGEST_NAME:
        raise InputError(f"A user name is 1 to {LONGEST_NAME} letters, digits and . _ @ -, with no space.")
    password_hash = _hashed(password)
    with database.begin() as session:
        if session.get(User, name):
            raise InputError(f"There is already a user {name}; `fetal-svr user password` sets a new password.")
        session.add(User(name=name, role=role, password_hash=password_hash))
    audit.record(database, actor, "user added", detail=f"{name}, {role}")


def set_password(database: Database, actor: str, name: str, password: str) -> None:
    password_hash = _hashed(password)
    with database.begin() as session:
        _existing(session, name).password_hash = password_hash
    audit.record(database, actor, "password changed", detail=name)


def remove(database: Database, actor: str, name: str) -> None:
    with database.begin() as session:
        session.delete(_existing(session, name))
    audit.record(database, actor, "user removed", detail=name)


def everyone(database: Database) -> Sequence[User]:
    with database.read() as session:
        return session.scalars(select(User).order_by(User.name)).all()


def named(database: Database, name: str) -> User | None:
    with database.read() as session:
        return session.get(User, name) if name.isprintable() else None


def knows_password(user: User | None, password: str) -> bool:
    """As slow for an unknown user as for a known one, so that the time tells nobody which names exist."""
    with _hashing:
        if user is None:
            _hasher.hash(password)
            return False
        try:
            return _hasher.verify(user.password_hash, password)
        except (VerificationError, InvalidHashError):
            return False


def _hashed(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise InputError(f"A password has {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters; choose another.")
    with _hashing:
        return _hasher.hash(password)


def _existing(session: Session, name: str) -> User:
    if (user := session.get(User, name)) is None:
        raise InputError(f"There is no user {name}; `fetal-svr user list` shows them.")
    return user
