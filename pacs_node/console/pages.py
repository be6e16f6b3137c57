"""Renders templates, and words values for them. Everything that a template prints is escaped."""

from __future__ import annotations

import time
from collections.abc import Mapping
from datetime import datetime

import jinja2
from starlette.responses import HTMLResponse, Response

from reconstruction import RESEARCH_USE, __version__

TONES = {
    **dict.fromkeys(("delivered", "pass"), "good"),
    **dict.fromkeys(("held", "review"), "warn"),
    **dict.fromkeys(("failed", "fail"), "bad"),
    **dict.fromkeys(("receiving", "queued", "reconstructing", "sending", "pending", "committing"), "busy"),
}
"""Of states and verdicts. Any other is neutral."""


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).strftime("%Y-%m-%d %H:%M:%S")


def span(seconds: float) -> str:
    for unit, length_s in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length_s:
            return f"{seconds / length_s:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def person(name: str) -> str:
    """A DICOM name, family name first."""
    family, *others = name.split("^")
    return ", ".join(filter(None, [family, " ".join(filter(None, others))]))


def day(date: str) -> str:
    return f"{date[:4]}-{date[4:6]}-{date[6:]}" if len(date) == 8 and date.isdigit() else date


def words(key: str) -> str:
    return sentence(key.replace("_", " "))


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("pacs_node.console"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {one.__name__: one for one in (moment, span, person, day, words, sentence)}
_templates.globals |= {"RESEARCH_USE": RESEARCH_USE, "VERSION": __version__, "TONES": TONES, "now": time.time}


def render(template: str, status: int, values: Mapping[str, object]) -> Response:
    return HTMLResponse(_templates.get_template(template).render({"visit": None, "message": None, **values}), status)
