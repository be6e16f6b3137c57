"""Names a DICOM attribute as a rule does, and matches its value against patterns."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache

from pydicom import Dataset
from pydicom.datadict import dictionary_has_tag, dictionary_VR, tag_for_keyword
from pydicom.multival import MultiValue

TAG = re.compile(r"\(?([0-9a-f]{4}),? ?([0-9a-f]{4})\)?", re.IGNORECASE)
PRIVATE = re.compile(r"\(([0-9a-f]{3}[13579bdf]), ?(.+), ?([0-9a-f]{2})\)", re.IGNORECASE)
DOT_OUTSIDE_BRACKETS = re.compile(r"\.(?![^(]*\))")
CODE_PATTERN = re.compile(r"[a-z0-9 _*?]*")
LONGEST_VALUE = 10_240
"""The most that a text attribute other than UT may hold."""


@dataclass(frozen=True)
class Step:
    group: int
    element: int
    creator: str | None = None
    """A PACS may renumber private blocks, so they are best found by this."""


@lru_cache(maxsize=1024)
def parse_name(name: str) -> tuple[Step, ...]:
    return tuple(_step(part.strip()) for part in DOT_OUTSIDE_BRACKETS.split(name))


def matches(header: Dataset, name: str, patterns: Sequence[str]) -> bool:
    """Only `*` and `?` are special, as in a DICOM query. Any one of several values may match any one pattern."""
    return any(
        fnmatchcase(_folded(value[:LONGEST_VALUE]), _folded(pattern).replace("[", "[[]"))
        for value in list(_values(header, parse_name(name))) or [""]
        for pattern in patterns
    )


def check_patterns(name: str, patterns: Sequence[str]) -> None:
    """A slip in a code would match nothing, and every exam would be set aside."""
    last = parse_name(name)[-1]
    tag = last.group * 0x10000 + last.element
    is_code = dictionary_has_tag(tag) and dictionary_VR(tag) == "CS"
    if is_code and not all(CODE_PATTERN.fullmatch(_folded(pattern)) for pattern in patterns):
        raise ValueError(f"{name} holds only letters, digits, spaces and _; give several patterns as a list")


def _folded(text: str) -> str:
    """Also of full-width letters and non-breaking spaces."""
    return unicodedata.normalize("NFKC", text).strip(" \0").casefold()


def _step(part: str) -> Step:
    if part and (tag := tag_for_keyword(part)) is not None:
        return Step(*divmod(tag, 0x10000))
    if found := TAG.fullmatch(part):
        return Step(int(found[1], 16), int(found[2], 16))
    if found := PRIVATE.fullmatch(part):
        return Step(int(found[1], 16), int(found[3], 16), found[2].strip())
    raise ValueError('this is not a DICOM keyword; write one such as StudyDescription, or a tag such as "(0008,1030)"')


def _values(header: Dataset, steps: Sequence[Step]) -> Iterator[str]:
    step, value = steps[0], None
    with suppress(Exception):  # absent, or too damaged to read: pydicom's errors have no common type
        block = header.private_block(step.group, step.creator) if step.creator else None
        value = (block[step.element] if block is not None else header[step.group, step.element]).value
    for one in value if isinstance(value, MultiValue | Sequence) and not isinstance(value, str | bytes) else [value]:
        if len(steps) > 1:
            yield from _values(one, steps[1:]) if isinstance(one, Dataset) else ()
        elif one is not None:
            yield one.decode("latin-1") if isinstance(one, bytes) else str(one)
