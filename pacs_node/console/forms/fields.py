"""One field of a form, and how its value passes between a setting, the browser and the file."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from starlette.datastructures import FormData

Values = dict[str, list[str]]
"""Each field's lines or ticked options, by its name. An empty list leaves the setting to its default."""
PATTERN_LINE = re.compile(r"((?:\([^)]*\)|[^:(])+):(.*)")
"""A private attribute's name is in brackets, and may itself hold a colon."""


@dataclass(frozen=True)
class Field:
    name: str
    """The setting's place in its entry, with dots."""
    label: str
    kind: Literal["text", "number", "choice", "flag", "ticks", "patterns"] = "text"
    help: str = ""
    options: Sequence[str] = ()
    example: str = ""
    required: bool = False

    @property
    def place(self) -> tuple[str, ...]:
        return tuple(self.name.split("."))

    def shown(self, setting: Any) -> list[str]:
        """From the validated configuration."""
        if self.kind == "flag":
            return [str(bool(setting)).lower()]
        if setting is None:
            return []
        if self.kind == "patterns":
            return [f"{keyword}: {pattern}".strip() for keyword, patterns in setting.items() for pattern in patterns]
        if self.kind == "ticks":
            return [option for option in self.options if option in setting]
        return [str(setting).removesuffix(".0") if self.kind == "number" else str(setting)]

    def typed(self, form: FormData) -> list[str]:
        if self.kind == "flag":
            return [str(self.name in form).lower()]
        lines = [line.strip() for text in form.getlist(self.name) for line in str(text).splitlines() if line.strip()]
        return lines if self.kind in ("ticks", "patterns") else [" ".join(lines)][: len(lines)]

    def problem(self, lines: Sequence[str]) -> str:
        """What the schema could not see, or would word for someone who edits the file."""
        if self.required and not lines:
            return "tick at least one" if self.options else "fill this in"
        if self.kind == "patterns" and not all(map(PATTERN_LINE.fullmatch, lines)):
            return "write each line as a keyword, a colon and a pattern, such as StudyDescription: *fetal*"
        return ""

    def written(self, lines: list[str]) -> object:
        """For the file. None removes the setting."""
        if self.kind == "ticks":
            return lines
        if self.kind == "patterns":
            patterns: dict[str, list[str]] = {}
            for keyword, pattern in PATTERN_LINE.findall("\n".join(lines)):
                patterns.setdefault(keyword.strip(), []).append(pattern.strip())
            return {keyword: some if some[1:] else some[0] for keyword, some in patterns.items()} or None
        return "".join(lines) or None


@dataclass(frozen=True)
class Group:
    title: str
    about: str
    fields: Sequence[Field]


def all_fields(groups: Sequence[Group]) -> list[Field]:
    return [field for group in groups for field in group.fields]


def shown_values(groups: Sequence[Group], entry: object) -> Values:
    """`entry` is a rule or a destination. Whatever it lacks is empty."""

    def setting(field: Field) -> object:
        found = entry
        for step in field.place:
            found = getattr(found, step, None)
        return found

    return {field.name: field.shown(setting(field)) for field in all_fields(groups)}


def differing(one: Mapping[str, object], other: Mapping[str, object]) -> list[str]:
    return [name for name in one if one[name] != other.get(name)]
