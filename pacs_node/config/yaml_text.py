"""YAML as plain text values, with the line of each."""

from __future__ import annotations

import io

import yaml

from pacs_node.config.references import Place

MOST_VALUES = 20_000
"""Counted with aliases expanded."""


def read_values(content: bytes, lines: dict[Place, int]) -> object:
    """Values stay text until the schema types them, so an AE title of NO or 007 is not read as false or 7."""
    root = yaml.compose(io.BytesIO(content), yaml.SafeLoader)
    return _as_text(root, (), lines) if root else {}


def _as_text(node: yaml.Node, place: Place, lines: dict[Place, int]) -> object:
    if len(lines) > MOST_VALUES:
        raise yaml.MarkedYAMLError(problem=f"it holds over {MOST_VALUES:,} values", problem_mark=node.start_mark)
    lines.setdefault(place, node.start_mark.line + 1)
    if isinstance(node, yaml.SequenceNode):
        return [_as_text(item, (*place, number), lines) for number, item in enumerate(node.value)]
    if not isinstance(node, yaml.MappingNode):
        return None if node.tag == "tag:yaml.org,2002:null" else node.value
    values = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise yaml.MarkedYAMLError(problem="a setting's name must be plain text", problem_mark=key.start_mark)
        if key.value in values:
            raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice; remove one", problem_mark=key.start_mark)
        lines[(*place, key.value)] = key.start_mark.line + 1
        values[key.value] = _as_text(value, (*place, key.value), lines)
    return values
