"""Settings of a routing rule."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from dicom_io.outputs import Outputs
from pacs_node.attributes import check_patterns, parse_name
from pacs_node.config.values import AETitle, Section, Text
from reconstruction.settings import Settings

QUIET_SECONDS = 300.0
"""Longer than the pause in which a radiographer plans the next stack."""
DEADLINE_SECONDS = 3600.0
"""Longer than a fetal exam."""
DEFAULT_QUEUE = "default"


def _attribute(name: str) -> str:
    parse_name(name)
    return name


def _one_or_more(patterns: object) -> object:
    return [patterns] if isinstance(patterns, str) else patterns


def _possible(patterns: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    for name, given in patterns.items():
        check_patterns(name, given)
    return patterns


Pattern = Annotated[str, StringConstraints(strip_whitespace=True, max_length=255)]
Patterns = Annotated[
    dict[
        Annotated[Text, AfterValidator(_attribute)],
        Annotated[tuple[Pattern, ...], BeforeValidator(_one_or_more), Field(min_length=1)],
    ],
    AfterValidator(_possible),
]
QueueName = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,31}$")]


class Match(Section):
    callers: tuple[AETitle, ...] = ()
    """Calling AE titles. Unset, any."""
    called: tuple[AETitle, ...] = ()
    """Called AE titles. Unset, any."""
    attributes: Patterns = Field(default={})
    """Attributes and their [patterns](#patterns), all of which must match."""
    unless: Patterns = Field(default={})
    """Attributes and their patterns, none of which may match."""


class SeriesFilter(Section):
    include: Patterns = Field(default={})
    """Only series that match all of these are used."""
    exclude: Patterns = Field(default={})
    """Series that match any of these are left out."""


class Rule(Section):
    name: Text
    """Shown in the job list."""
    match: Match = Match()
    series: SeriesFilter = SeriesFilter()
    fetal_only: bool = True
    """Whether exams of male patients and young children are set aside."""
    quiet_seconds: float = Field(default=QUIET_SECONDS, ge=0, le=86400)
    """The exam is complete after this long with no new image."""
    deadline_seconds: float = Field(default=DEADLINE_SECONDS, gt=0, le=7 * 86400)
    """Or this long after its first image, even if images still come."""
    priority: int = Field(default=0, ge=-100, le=100)
    """Among waiting jobs, the highest goes first."""
    queue: QueueName = DEFAULT_QUEUE
    """Which workers take the job."""
    reconstruction: Settings = Settings()
    outputs: Outputs = Outputs()
    send_verdicts: tuple[Literal["pass", "review", "fail"], ...] = ("pass",)
    """Volumes with these verdicts are sent at once, and the rest are held. `[]` holds all."""
    notices: bool = True
    """Whether the destinations get a one-page notice when a volume is held, has failed or is in doubt."""
    send_to: tuple[Text, ...] = Field(min_length=1)
    """Names under `destinations`."""
