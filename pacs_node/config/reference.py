"""Writes the reference table of docs/configuration.md from the schema: `python -m pacs_node.config.reference FILE`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pacs_node.config import Config

START, END = "<!-- generated: start -->\n", "<!-- generated: end -->\n"
OUTSIDE = {
    "pose_model": "What proposes the slices' poses. With `none` the fetus's axes stay unknown, so no volume passes.",
    "voxel_mm": "The output's voxel size, from 0.5 to 1.5.",
    "planes": "Each is sent as a series.",
    "support_map": "Also send a series that shows how well each voxel was imaged.",
    "without_unet": "Also send the volume as it was before the U-Net.",
}
"""For settings of the engine and the writer, whose own docstrings are for programmers."""

Schema = dict[str, Any]


def with_current_table(page: str) -> str:
    schema = Config.model_json_schema()
    rows = ["| Setting | Default | Meaning |", "|---|---|---|", *_rows(schema, schema["$defs"], "", "")]
    return page[: page.index(START)] + START + "\n".join(rows) + "\n" + page[page.index(END) :]


def _rows(group: Schema, known: Schema, prefix: str, kind: str) -> Iterator[str]:
    for name, setting in group["properties"].items():
        inner = list(_groups(setting, known, ""))
        if meaning := OUTSIDE.get(name) or setting.get("description"):
            default = "required" if name in group.get("required", ()) else _default(setting.get("default"))
            yield f"| `{prefix}{name}` | {default} | {kind}{' '.join(meaning.split())}{_limits(setting)} |"
        elif not inner:
            raise ValueError(f"{prefix}{name} needs a docstring")
        for step, one in inner:
            label = f"*{one['description']}:* " if len(inner) > 1 else kind
            yield from _rows(one, known, f"{prefix}{name}{step}.", label)


def _groups(setting: Schema, known: Schema, step: str) -> Iterator[tuple[str, Schema]]:
    if "$ref" in setting:
        yield step, known[setting["$ref"].rsplit("/", 1)[1]]
    for choice in (*setting.get("anyOf", ()), *setting.get("oneOf", ())):
        yield from _groups(choice, known, step)
    for key, further in (("items", "[]"), ("additionalProperties", ".NAME")):
        if isinstance(setting.get(key), dict):
            yield from _groups(setting[key], known, step + further)


def _default(value: object) -> str:
    if value in (None, [], {}):
        return "unset"
    return "`" + (f"{value:g}" if isinstance(value, float) else json.dumps(value).replace('"', "")) + "`"


def _limits(setting: Schema) -> str:
    if choices := setting.get("enum") or setting.get("items", {}).get("enum"):
        return f" Choices: {', '.join(f'`{choice}`' for choice in choices)}."
    if "maximum" in setting and setting["maximum"] != 65535:
        least = setting.get("minimum")
        return f" {'Up' if least is None else f'From {least:g}'} to {setting['maximum']:g}."
    return ""


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_current_table(path.read_text()))
