"""A page of text in the source study, for a reader who would otherwise wait for a volume or trust a doubtful one."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydicom import Dataset

from dicom_io.identity import inherited, labels
from dicom_io.series import write_capture
from reconstruction.pictures.sheet import text_page

Kind = Literal["held", "failed", "doubt"]
WARNINGS: dict[Kind, str] = {"held": "HELD", "failed": "NO VOLUME", "doubt": "IN DOUBT"}


def write_notice(
    source_header: Dataset, title: str, paragraphs: Sequence[str], folder: Path, version: int, kind: Kind = "held"
) -> Path:
    """Every call makes new UIDs. The words are drawn into the pixels, so they must not name the patient."""
    described = labels(kind, "notice", version, [f"{title.rstrip('.')}.", *paragraphs], WARNINGS[kind])
    return write_capture(text_page(title, paragraphs), inherited(source_header), described, folder)
