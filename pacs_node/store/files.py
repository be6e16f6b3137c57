"""The data folder. No path in it is built from a sender's text."""

from __future__ import annotations

import os
import secrets
from dataclasses import dataclass
from pathlib import Path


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

    def instance(self, exam: str, digest: str) -> Path:
        return self.root / "spool" / exam / f"{digest}.dcm"

    def unreadable(self, digest: str) -> Path:
        return self.root / "unreadable" / f"{digest}.dcm"

    def result(self, name: str) -> Path:
        return self.root / "results" / name


def write_durably(path: Path, content: bytes) -> None:
    """Once this returns the whole file survives a power cut; before that, no part of it bears its name."""
    new_folders = [folder for folder in path.parents if not folder.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{secrets.token_hex(4)}.partial")
    try:
        partial.write_bytes(content)
        _flush(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    for entry in (path, *new_folders):
        _flush(entry.parent)


def flush_tree(folder: Path) -> None:
    for path in (*folder.rglob("*"), folder, folder.parent):
        _flush(path)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
