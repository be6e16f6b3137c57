"""Which rule an image calls for."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase

from pydicom import Dataset
from pydicom.multival import MultiValue

from pacs_node.config import Rule


def matching_rules(rules: Sequence[Rule], caller: str, header: Dataset) -> set[str]:
    return {
        rule.name
        for rule in rules
        if (not rule.match.callers or caller in rule.match.callers)
        and all(_matches(header.get(keyword), pattern) for keyword, pattern in rule.match.attributes.items())
    }


def _matches(value: object, pattern: str) -> bool:
    """Only `*` and `?` are special, as in a DICOM query. Any one of several values may match."""
    values = value if isinstance(value, MultiValue) else ["" if value is None else value]
    return any(fnmatchcase(str(one).strip().casefold(), pattern.casefold().replace("[", "[[]")) for one in values)
