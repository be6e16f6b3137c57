"""Who is logged in. Sessions live in memory, so logging out or restarting really ends them."""

from __future__ import annotations

import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

IDLE_S = 30 * 60
"""A page that only refreshes itself does not count as use, so an unattended screen clears."""
LONGEST_S = 12 * 3600
"""One shift."""
MOST_PER_USER = 20
MOST_SEARCHES = 50


def new_token() -> str:
    return secrets.token_urlsafe(32)


@dataclass
class Session:
    user: str
    password_hash: str
    """As it was at login: a new password ends the session."""
    started_at: float
    used_at: float
    token: str = field(default_factory=new_token)
    csrf: str = field(default_factory=new_token)
    searches: dict[str, str] = field(default_factory=dict)
    viewed: set[int] = field(default_factory=set)
    """The jobs whose viewing is already in the audit trail."""
    message: tuple[str, str] | None = None
    """A tone and a text, for the next page."""

    def remember_search(self, words: str) -> str:
        """A key that stands for the words in URLs, which browsers and proxies record."""
        key = secrets.token_hex(6)
        self.searches = dict([*self.searches.items(), (key, words)][-MOST_SEARCHES:])
        return key


class Sessions:
    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._open: dict[str, Session] = {}

    def start(self, user: str, password_hash: str) -> Session:
        session = Session(user, password_hash, self._clock(), self._clock())
        with self._lock:
            own = sorted((one for one in self._open.values() if one.user == user), key=lambda one: -one.used_at)
            for oldest in own[MOST_PER_USER - 1 :]:
                del self._open[oldest.token]
            self._open[session.token] = session
        return session

    def find(self, token: str, renew: bool) -> Session | None:
        with self._lock:
            now = self._clock()
            self._open = {
                key: one
                for key, one in self._open.items()
                if now - one.used_at < IDLE_S and now - one.started_at < LONGEST_S
            }
            if (session := self._open.get(token)) and renew:
                session.used_at = now
            return session

    def end(self, session: Session) -> None:
        with self._lock:
            self._open.pop(session.token, None)
