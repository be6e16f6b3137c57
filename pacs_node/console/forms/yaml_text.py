"""YAML as text: its values, where each one stands, and how a value is written."""

from __future__ import annotations

import copy
import re
import sys
from dataclasses import dataclass
from typing import Any, cast

import yaml

from pacs_node.config.yaml_text import read_values

_TEXT = "tag:yaml.org,2002:str"
_AS_GIVEN: dict[str, Any] = {"allow_unicode": True, "sort_keys": False}
_UNAMBIGUOUS = re.compile(r"(0|[1-9][0-9]*)(\.[0-9]+)?|true|false")


class _Loader(yaml.SafeLoader):
    """Marks an alias where it stands, and not where its anchor does."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, node = self.peek_event(), super().compose_node(parent, index)
        if isinstance(event, yaml.AliasEvent):
            node = copy.copy(node)
            vars(node).update(start_mark=event.start_mark, end_mark=event.end_mark, flow_style=True)
        return node


class _Dumper(yaml.SafeDumper):
    """Writes 300 and true without quotes, but keeps them around 007 and NO, which other programs would misread."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        plain = kind is yaml.ScalarNode and _UNAMBIGUOUS.fullmatch(value)
        return _TEXT if plain else super().resolve(kind, value, implicit)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def values(text: str) -> Any:
    """Nested dictionaries and lists of text, as the node reads them."""
    return read_values(text.encode(), {})


def inline(value: object) -> str:
    written = yaml.dump([value], None, _Dumper, default_flow_style=True, width=sys.maxsize, **_AS_GIVEN)
    return written.strip()[1:-1]


def block(value: object) -> list[str]:
    """One setting a line."""
    if isinstance(value, list):
        return [("  " if number else "- ") + line for item in value for number, line in enumerate(block(item))]
    if not isinstance(value, dict) or not value:
        return [inline(value)]
    lines = []
    for key, item in value.items():
        nested = isinstance(item, dict) and item
        lines += [f"{inline(key)}:", *(f"  {line}" for line in block(item))] if nested else [inline({key: item})[1:-1]]
    return lines


def is_block(node: yaml.Node) -> bool:
    return isinstance(node, yaml.CollectionNode) and not node.flow_style


@dataclass(frozen=True)
class Layout:
    """Positions are indices into `text`, which ends with a line break."""

    text: str
    root: yaml.Node
    code: str
    """The text with every comment blanked."""

    @classmethod
    def of(cls, text: str) -> Layout:
        text = text if text.endswith("\n") else text + "\n"
        parts, done = [], 0
        for token in cast(Any, yaml.scan(text)):
            start, end = max(token.start_mark.index, done), max(token.end_mark.index, done)
            parts += [re.sub(r"#.*", lambda comment: " " * len(comment[0]), text[done:start]), text[start:end]]
            done = end
        return cls(text, cast(yaml.Node, yaml.compose(text, _Loader)), "".join(parts))

    def end(self, node: yaml.Node) -> int:
        """A block's own end mark lies past the comments that follow it, which belong to what comes next."""
        if not is_block(node):
            return self.after_code(node.end_mark.index)
        return self.end(node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1])

    def after_code(self, before: int) -> int:
        return len(self.code[:before].rstrip())

    def line_start(self, index: int) -> int:
        return self.text.rfind("\n", 0, index) + 1

    def line_end(self, index: int) -> int:
        return self.text.index("\n", index) + 1

    def entry(self, parent: yaml.Node, number: int) -> tuple[int, int]:
        """From its key or dash to the end of its last line."""
        if isinstance(parent, yaml.MappingNode):
            key, value = parent.value[number]
            return key.start_mark.index, self.line_end(self.end(value))
        item = parent.value[number]
        return self.after_code(item.start_mark.index) - 1, self.line_end(self.end(item))

    def comments(self, start: int, end: int) -> list[str]:
        pairs = zip(self.text[start:end].split("\n"), self.code[start:end].split("\n"), strict=True)
        return [line[len(code.rstrip()) :].strip() for line, code in pairs if line != code]
