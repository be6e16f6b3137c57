"""Notices that the configuration has changed. A bad edit leaves the old one running."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from pathlib import Path

from pacs_node.config import Config
from pacs_node.config_file import check_reloadable, load_config
from reconstruction.errors import InputError

log = logging.getLogger(__name__)

SETTLE_S = 0.5
"""An editor that writes in place has finished by then. Half a file can be a valid one."""


class ConfigWatch:
    def __init__(self, path: Path) -> None:
        self.path, self.problem = path.absolute(), ""
        self._seen = self._loaded = self._stamp()
        self._seen_at, self._insisted = 0.0, False
        self.config = load_config(path)

    def insist(self) -> None:
        """Reloads even an unchanged file, which reads the certificates again."""
        self._insisted = True

    def poll(self, apply: Callable[[Config], None]) -> list[str] | None:
        """After a reload, the sections that changed. `apply` may refuse the new configuration by raising."""
        if (stamp := self._stamp()) != self._seen:
            self._seen, self._seen_at = stamp, time.monotonic()
        if not (self._insisted or stamp != self._loaded) or time.monotonic() - self._seen_at < SETTLE_S:
            return None
        self._insisted = False
        try:
            draft = load_config(self.path)
            check_reloadable(self.config, draft)
            apply(draft)
        except InputError as error:
            self._loaded, self.problem = stamp, "The edited configuration was refused, and the old one still runs."
            log.error("%s %s", self.problem, error)
            return None
        changed = [name for name in Config.model_fields if getattr(draft, name) != getattr(self.config, name)]
        self._loaded, self.problem, self.config = stamp, "", draft
        log.info("The configuration is reloaded. Changed: %s.", ", ".join(changed) or "nothing")
        return changed

    def _stamp(self) -> object:
        try:
            facts = self.path.stat()
        except OSError:
            return None
        return facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns
