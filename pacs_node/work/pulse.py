"""Background threads that repeat something for as long as a block runs."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from pacs_node.node import Node
from pacs_node.store import leases

log = logging.getLogger(__name__)


@contextmanager
def repeating(what: str, action: Callable[[], object], every_s: float, at_once: bool = True) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        wait_s = 0 if at_once else every_s
        while not done.wait(wait_s):
            wait_s = every_s
            try:
                action()
            except Exception:  # the next time may go better
                log.exception("Could not %s.", what)

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def renewing(node: Node, work: leases.Work) -> AbstractContextManager[None]:
    lease_s = node.config.work.lease_seconds
    return repeating("renew a lease", lambda: leases.renew(node.database, work, lease_s), lease_s / 4, at_once=False)
