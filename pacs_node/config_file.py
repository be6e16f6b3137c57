"""Reads the YAML configuration, with errors that name the line."""

from __future__ import annotations

import io
from collections.abc import Iterator
from pathlib import Path

import yaml
from pydantic import ValidationError

from pacs_node.config import Config
from reconstruction.errors import InputError

MOST_BYTES = 256 * 1024
MOST_VALUES = 20_000
"""Counted with aliases expanded."""

Place = tuple[str | int, ...]
PLAINER = {
    "extra_forbidden": "this is not a setting; check its spelling and indentation",
    "unexpected_keyword_argument": "this is not a setting; check its spelling and indentation",
    "missing": "this setting is required",
    "tuple_type": "this must be a list, such as [a, b]",
    "too_short": "this needs at least one valid entry",
    **dict.fromkeys(("model_type", "dict_type", "dataclass_type"), "this must be a group of `name: value` settings"),
}


class ConfigError(InputError):
    """The configuration cannot be used."""


def load_config(path: Path) -> Config:
    """A relative `data_dir` is taken from the file's own folder."""
    lines: dict[Place, int] = {(): 1}
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise ConfigError(f"{path} is over {MOST_BYTES // 1024} KiB, which is the limit for a configuration.")
        root = yaml.compose(io.BytesIO(content), yaml.SafeLoader)
        config = Config.model_validate(_as_text(root, (), lines) if root else {})
        problems = list(_broken_references(config))
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}.") from error
    except RecursionError as error:
        raise ConfigError(f"{path} is nested too deeply to be a configuration.") from error
    except yaml.YAMLError as error:
        raise ConfigError(f"{path} is not valid YAML: {error}".replace('in "<file>", ', "at ")) from error
    except ValidationError as error:
        problems = [
            (found["loc"], PLAINER.get(found["type"], found["msg"].removeprefix("Value error, ")))
            for found in error.errors()
        ]
    if problems:
        raise ConfigError(
            "\n".join(
                f"{path}, line {_line(place, lines)}: {'.'.join(map(str, place))}: {text}" for place, text in problems
            )
        )
    return config.model_copy(update={"data_dir": (path.parent / config.data_dir.expanduser()).resolve()})


def _as_text(node: yaml.Node, place: Place, lines: dict[Place, int]) -> object:
    """Values stay text until the schema types them, so an AE title of NO or 007 is not read as false or 7."""
    if len(lines) > MOST_VALUES:
        raise yaml.MarkedYAMLError(problem=f"it holds over {MOST_VALUES:,} values", problem_mark=node.start_mark)
    lines.setdefault(place, node.start_mark.line + 1)
    if isinstance(node, yaml.SequenceNode):
        return [_as_text(item, (*place, number), lines) for number, item in enumerate(node.value)]
    if isinstance(node, yaml.MappingNode):
        values = {}
        for key, value in node.value:
            name = str(key.value)
            if name in values:
                raise yaml.MarkedYAMLError(problem=f"{name} is set twice; remove one", problem_mark=key.start_mark)
            lines[(*place, name)] = key.start_mark.line + 1
            values[name] = _as_text(value, (*place, name), lines)
        return values
    return None if node.tag == "tag:yaml.org,2002:null" else node.value


def _broken_references(config: Config) -> Iterator[tuple[Place, str]]:
    for number, rule in enumerate(config.rules):
        if config.rule_named(rule.name) is not rule:
            yield ("rules", number, "name"), f"another rule is named {rule.name}; rename one"
        for name in set(rule.send_to) - set(config.destinations):
            yield ("rules", number, "send_to"), f"{name} is not under destinations; add it there or correct the name"
        for title in set(rule.match.callers) - set(config.listener.callers):
            yield ("rules", number, "match", "callers"), f"{title} is not under listener.callers, so it can never call"


def _line(place: Place, lines: dict[Place, int]) -> int:
    return lines.get(place) or _line(place[:-1], lines)
