"""Opens a node for a command that looks at it or acts on it."""

from __future__ import annotations

import os
import pwd
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy.exc import SQLAlchemyError

from pacs_node.config_file import load_config
from pacs_node.logs import describe, silence_quoting_libraries
from pacs_node.node import Node, open_node
from pacs_node.store.files import DataFolder
from reconstruction.errors import InputError


@contextmanager
def existing_node(config_path: Path) -> Iterator[Node]:
    """It makes no data folder, which would then belong to the wrong user."""
    config = load_config(config_path)
    silence_quoting_libraries()
    if not (config.data_dir if config.database else DataFolder(config.data_dir).job_table).exists():
        raise InputError(f"{config.data_dir} holds no node's data yet; start `fetal-svr serve` first.")
    node = open_node(config)
    try:
        yield node
    except SQLAlchemyError as error:
        raise InputError(f"The job table cannot be used: {describe(error)}.") from error
    finally:
        node.database.engine.dispose()


def acting_user() -> str:
    """The account, and who says they used it through sudo."""
    try:
        account = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        account = f"uid {os.getuid()}"
    person = os.environ.get("SUDO_USER")
    return f"{person} as {account} (shell)" if person else f"{account} (shell)"
