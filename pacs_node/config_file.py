"""Reads the YAML configuration, with errors that name the line and the remedy."""

from __future__ import annotations

from collections.abc import Sequence
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import NamedTuple

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from pacs_node.config import Config
from pacs_node.config.destinations import TAGS
from pacs_node.config.references import Place, broken_references
from pacs_node.config.yaml_text import read_values
from reconstruction.errors import InputError

MOST_BYTES = 256 * 1024
MOST_PROBLEMS = 20
NEED_A_RESTART = ("data_dir", "database", "broker")
UNKNOWN = ("extra_forbidden", "unexpected_keyword_argument")
PLAINER = {
    "missing": "this setting is required; add it",
    "tuple_type": "this must be a list, such as [a, b]",
    "too_short": "this needs at least one valid entry",
    "string_type": "this must be one piece of text",
    "string_pattern_mismatch": "use up to 32 letters, digits, - and _",
    "bool_parsing": "this must be true or false",
    "int_parsing": "this must be a whole number, in digits alone",
    "float_parsing": "this must be a number with no unit, such as 300 or 0.5",
    "ip_any_network": "this must be an IP address, or a network such as 10.1.2.0/24",
    **dict.fromkeys(("model_type", "dict_type", "dataclass_type"), "this must be a group of `name: value` settings"),
}


class Problem(NamedTuple):
    line: int
    setting: str
    text: str


class ConfigError(InputError):
    """The configuration cannot be used."""

    def __init__(self, message: str, problems: Sequence[Problem] = ()) -> None:
        super().__init__(message)
        self.problems = tuple(problems) or (Problem(1, "", message),)


def load_config(path: Path) -> Config:
    try:
        with path.open("rb") as file:
            return parse_config(file.read(MOST_BYTES + 1), path)
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}.") from error


def parse_config(text: str | bytes, path: Path) -> Config:
    """`text` as if it were the file at `path`, from whose folder relative paths start."""
    content = text.encode(errors="replace") if isinstance(text, str) else text
    if len(content) > MOST_BYTES:
        raise ConfigError(f"{path} is over {MOST_BYTES // 1024} KiB, which is the limit for a configuration.")
    lines: dict[Place, int] = {(): 1}
    try:
        config = Config.model_validate(read_values(content, lines), context={"folder": path.parent.resolve()})
        found = list(broken_references(config))
    except RecursionError as error:
        raise ConfigError(f"{path} is nested too deeply to be a configuration.") from error
    except yaml.MarkedYAMLError as error:
        raise _with_lines(path, [_syntax_problem(error)]) from error
    except yaml.YAMLError as error:
        raise ConfigError(f"{path} is not plain text; save it as UTF-8, with no control characters.") from error
    except ValidationError as error:
        found = _causes(error.errors()[: 10 * MOST_PROBLEMS])
    if found:
        raise _with_lines(path, [Problem(_line(at, lines), ".".join(map(str, at)), text) for at, text in found])
    return config


def check_reloadable(running: Config, draft: Config) -> None:
    if changed := [name for name in NEED_A_RESTART if getattr(running, name) != getattr(draft, name)]:
        raise ConfigError(f"A running node cannot change {' or '.join(changed)}; edit the file and restart the node.")


def _with_lines(path: Path, problems: Sequence[Problem]) -> ConfigError:
    shown = sorted(problems)[:MOST_PROBLEMS]
    return ConfigError("\n".join(f"{path}, line {p.line}: {p.setting or 'the file'}: {p.text}" for p in shown), shown)


def _syntax_problem(error: yaml.MarkedYAMLError) -> Problem:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    start = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
    ours = type(error) is yaml.MarkedYAMLError
    remedy = (
        ""
        if ours
        else "; use plain spaces, not tabs or non-breaking ones, and put quotes around text that holds * : # [ or {"
    )
    return Problem(line, "", f"this is not valid YAML: {error.problem}{start}{remedy}")


def _causes(errors: Sequence[ErrorDetails]) -> list[tuple[Place, str]]:
    """Without the complaint that a list is empty once its faulty entries are left out."""
    parents = {error["loc"][:length] for error in errors for length in range(len(error["loc"]))}
    return [
        (tuple(part for part in error["loc"] if part not in (*TAGS, "[key]")), _plainly(error))
        for error in errors
        if error["loc"] not in parents
    ]


def _plainly(error: ErrorDetails) -> str:
    if error["type"] not in UNKNOWN:
        return PLAINER.get(error["type"], error["msg"].removeprefix("Value error, "))
    name = str(error["loc"][-1])
    if name in _setting_names():
        return "this is not a setting at this place; check its indentation"
    alike = get_close_matches(name.lower()[:64], _setting_names(), 1)
    return "this is not a setting; " + (f"did you mean {alike[0]}?" if alike else "check its spelling")


@cache
def _setting_names() -> frozenset[str]:
    schema = Config.model_json_schema()
    return frozenset(name for group in (schema, *schema["$defs"].values()) for name in group.get("properties", ()))


def _line(place: Place, lines: dict[Place, int]) -> int:
    return lines.get(place) or _line(place[:-1], lines)
