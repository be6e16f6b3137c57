"""Delivery into a folder."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pacs_node.config import FolderDestination
from pacs_node.delivery.errors import UnreachableError
from pacs_node.store.files import appearing_whole

GROUP_READS = 0o750, 0o640
"""Whatever takes the files away runs as another user, in the folder's group."""


def send(series: Path, name: str, destination: FolderDestination) -> None:
    """Does nothing if an earlier attempt got as far as the name."""
    with _explained(destination):
        if (destination.folder / name).exists():
            return
        with appearing_whole(destination.folder / name) as partial:
            for source in sorted(series.rglob("*.dcm")):
                target = partial / source.relative_to(series)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)
            for path in (partial, *partial.rglob("*")):
                path.chmod(GROUP_READS[path.is_file()])


def echo(destination: FolderDestination) -> None:
    with _explained(destination), tempfile.TemporaryFile(dir=destination.folder):
        pass


@contextmanager
def _explained(destination: FolderDestination) -> Iterator[None]:
    """The folder is never made here: if it is missing, a share is probably not mounted."""
    try:
        yield
    except OSError as error:
        raise UnreachableError(f"{destination.address} cannot be written: {error.strerror}.") from error
