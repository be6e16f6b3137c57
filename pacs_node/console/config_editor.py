"""The configuration file, which stays the one source of truth: the console reads it anew before every change."""

from __future__ import annotations

import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from pacs_node.config import Config
from pacs_node.config_file import MOST_BYTES, ConfigError, check_reloadable, load_config, parse_config
from pacs_node.node import Node, open_node
from pacs_node.store.files import write_durably
from reconstruction.errors import InputError


@dataclass(frozen=True)
class Edition:
    """The file at one moment."""

    text: str
    config: Config


class ConfigEditor:
    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.Lock()
        self._node = open_node(load_config(path))
        self._edition = Edition("", self._node.config)

    def node(self) -> Node:
        """With the last configuration that could be used, as the node itself has it."""
        try:
            return replace(self._node, config=self.read().config)
        except InputError:
            return replace(self._node, config=self._edition.config)

    def problem(self) -> str:
        """Why the file cannot be used as it stands, if it cannot."""
        try:
            self.read()
        except InputError as error:
            return str(error)
        return ""

    def read(self) -> Edition:
        try:
            with self.path.open(encoding="utf-8-sig") as file:
                text = file.read(MOST_BYTES + 1)
        except (OSError, UnicodeError) as error:
            raise ConfigError(f"{self.path} cannot be read as UTF-8 text; check the file and its owner.") from error
        edition = self._edition
        if not text or text != edition.text:
            edition = self._edition = Edition(text, self.check(text))
        return edition

    def check(self, text: str) -> Config:
        draft = parse_config(text, self.path)
        check_reloadable(self._node.config, draft)
        return draft

    @contextmanager
    def editing(self) -> Iterator[Edition]:
        """One change at a time, each made to what the last one left."""
        with self._lock:
            yield self.read()

    def save(self, text: str) -> None:
        """Call it while `editing`."""
        self.check(text)
        target = self.path.resolve()  # a link stays a link
        try:
            mode = stat.S_IMODE(target.stat().st_mode)
            write_durably(target, text.encode())
            target.chmod(mode)
        except OSError as error:
            raise InputError(
                f"{target} cannot be written: {error.strerror}. The node's user needs to write in its folder."
            ) from error
