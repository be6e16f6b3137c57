"""Changes one value of a YAML text, and leaves every other line, and every comment, as it was.

Loading and dumping with ruamel.yaml would not do: it ties a comment to the entry above, so removing one rule also
removes the heading of the next.
"""

from __future__ import annotations

import json
import re
from typing import Any

import yaml

from pacs_node.config.references import Place
from pacs_node.console.forms.yaml_text import Layout, block, inline, is_block, values
from reconstruction.errors import InputError


def value_at(document: Any, place: Place) -> Any:
    """None if nothing is set there."""
    for step in place:
        document = (dict(enumerate(document)) if isinstance(document, list) else document or {}).get(step)
    return document


def changed(text: str, place: Place, value: object) -> str:
    """None removes the entry, and the index after a list's last appends to it."""
    document = values(text)
    if value_at(document, place) == value:
        return text
    wanted = _with(document, place, value)
    return _checked(_spliced(Layout.of(text), place, wanted), wanted)


def swapped(text: str, name: str, number: int) -> str:
    """Exchanges an item of the top-level list `name` with the next. The comments above each go with it."""
    layout, items = Layout.of(text), values(text)[name]
    items[number : number + 2] = items[number + 1], items[number]
    node = next(value for key, value in layout.root.value if key.value == name)
    if not is_block(node):
        return changed(text, (name,), items)
    (a, b), (c, d) = (_with_heading(layout, *layout.entry(node, number + step)) for step in (0, 1))
    old = layout.text
    return _checked(old[:a] + old[c:d] + old[b:c] + old[a:b] + old[d:], values(text) | {name: items})


def _with(document: Any, place: Place, value: object) -> Any:
    if not place:
        return value
    step, item = place[0], _with(value_at(document, place[:1]), place[1:], value)
    if isinstance(step, int):
        return [*(document or [])[:step], *([] if item is None else [item]), *(document or [])[step + 1 :]]
    return {key: one for key, one in ((document or {}) | {step: item}).items() if key != step or one is not None}


def _spliced(layout: Layout, place: Place, wanted: Any) -> str:
    node, remaining = layout.root, wanted
    for depth, step in enumerate(place, 1):
        if not is_block(node) or not remaining:
            break
        is_mapping = isinstance(node, yaml.MappingNode)
        steps = [key.value for key, _ in node.value] if is_mapping else list(range(len(node.value)))
        if step not in steps:
            return _appended(layout, node, {step: remaining[step]} if is_mapping else [remaining[step]])
        if depth == len(place) and len(remaining) < len(steps):
            return _removed(layout, *layout.entry(node, steps.index(step)))
        node, remaining = node.value[steps.index(step)][1] if is_mapping else node.value[step], remaining[step]
    return _replaced(layout, node, remaining)


def _appended(layout: Layout, parent: yaml.Node, entry: object) -> str:
    start, end = layout.entry(parent, -1)
    return layout.text[:end] + _lines(layout, start, block(entry)) + layout.text[end:]


def _removed(layout: Layout, start: int, end: int) -> str:
    dash = layout.text[layout.line_start(start) : start].rstrip()
    kept = (dash and dash + "\n") + _lines(layout, start, layout.comments(start, end))
    return layout.text[: layout.line_start(start)] + kept + layout.text[end:]


def _replaced(layout: Layout, node: yaml.Node, value: object) -> str:
    text, start, end = layout.text, layout.after_code(node.start_mark.index), layout.end(node)
    rest = layout.line_end(end)
    line = layout.line_start(start)
    comments = _lines(layout, line + len(text[line:]) - len(text[line:].lstrip(" ")), layout.comments(start, end))
    return f"{text[:start]} {inline(value)}{text[end:rest]}{comments}{text[rest:]}"


def _lines(layout: Layout, aligned_with: int, lines: list[str]) -> str:
    return "".join(" " * (aligned_with - layout.line_start(aligned_with)) + line + "\n" for line in lines)


def _with_heading(layout: Layout, start: int, end: int) -> tuple[int, int]:
    first = layout.line_start(start)
    heading = re.compile(re.escape(layout.text[first:start]) + "#")
    while first and heading.match(layout.text, above := layout.line_start(first - 1)):
        first = above
    return first, end


def _checked(text: str, wanted: Any) -> str:
    """Through an anchor, one edit would silently change other settings too."""
    try:
        if json.dumps(values(text)) == json.dumps(wanted):
            return text
    except yaml.YAMLError:
        pass
    raise InputError(
        "This part of the file is shared with another through a YAML anchor (&name), or is laid out in a way that "
        "the console cannot change safely. Nothing was saved; make this change in the file itself."
    )
