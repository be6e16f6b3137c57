"""The data folder. No path in it is built from a sender's text."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

PARTIAL = ".partial"


@dataclass(frozen=True)
class DataFolder:
    root: Path

    @property
    def job_table(self) -> Path:
        return self.root / "jobs.sqlite"

    @property
    def broker(self) -> Path:
        return self.root / "broker.sqlite"

    @property
    def lock(self) -> Path:
        return self.root / "serve.lock"

    @property
    def inbox(self) -> Path:
        return self.root / "inbox"

    @property
    def spool(self) -> Path:
        return self.root / "spool"

    @property
    def unreadable(self) -> Path:
        return self.root / "unreadable"

    @property
    def results(self) -> Path:
        return self.root / "results"

    def instance(self, exam: str, digest: str) -> Path:
        return self.root.joinpath("spool", exam, f"{digest}.dcm")

    def result(self, name: str) -> Path:
        return self.results / name

    def results_of(self, job_id: int) -> list[Path]:
        """Its attempts and its notices."""
        return list(self.results.glob(f"{job_id}-*"))

    def running_config(self, host: str) -> Path:
        return self.root / "running" / f"{host}.json"

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.root).free


def write_durably(path: Path, *parts: bytes) -> None:
    """Once this returns the whole file survives a power cut; before that, no part of it bears its name."""
    if not path.parent.is_dir():
        make_durably(path.parent)
    partial = Path(f"{path}.{secrets.token_hex(4)}{PARTIAL}")
    try:
        make_blank(partial)
        fill(partial, *parts)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    flush(path.parent)


def make_blank(path: Path) -> None:
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))


def fill(blank: Path, *parts: bytes) -> None:
    with blank.open("r+b") as file:
        file.writelines(parts)
        file.flush()
        os.fsync(file.fileno())


def make_durably(folder: Path) -> None:
    if not folder.parent.is_dir():
        make_durably(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)
    flush(folder.parent)


@contextmanager
def appearing_whole(folder: Path) -> Iterator[Path]:
    """Yields a hidden folder to fill, which takes the name `folder` once it is all on disk."""
    partial = folder.with_name(f".{folder.name}.{secrets.token_hex(4)}{PARTIAL}")
    for leftover in folder.parent.glob(f".{folder.name}.*{PARTIAL}"):
        shutil.rmtree(leftover, ignore_errors=True)
    partial.mkdir(mode=0o700)
    try:
        yield partial
        flush_tree(partial)
        partial.rename(folder)
        flush(folder.parent)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def flush_tree(folder: Path) -> None:
    for path in (*folder.rglob("*"), folder, folder.parent):
        flush(path)


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
