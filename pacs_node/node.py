"""A node's configuration, job table and data folder, as the commands, the console and the workers see them."""

from __future__ import annotations

from dataclasses import dataclass

from pacs_node.config import Config
from pacs_node.store.database import Database, open_database
from pacs_node.store.files import DataFolder
from reconstruction.errors import InputError


@dataclass(frozen=True)
class Node:
    config: Config
    database: Database

    @property
    def folder(self) -> DataFolder:
        return DataFolder(self.config.data_dir)

    def has_room(self, share: float = 1.0) -> bool:
        """Whether this share of the reserve is free."""
        return self.folder.free_bytes() > share * self.config.retention.reserve_gb * 1e9


def open_node(config: Config) -> Node:
    """Makes the data folder and the job table if they are new."""
    folder = DataFolder(config.data_dir)
    try:
        folder.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"data_dir {folder.root} cannot be made: {error.strerror}.") from error
    return Node(config, open_database(config.database or folder.job_table))
