"""The whole configuration."""

from __future__ import annotations

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from pacs_node.config.destinations import AnyDestination
from pacs_node.config.rules import DEFAULT_QUEUE, QueueName, Rule
from pacs_node.config.servers import Console, Listener
from pacs_node.config.values import Location, Section, Text


def _url_of(example: str, *schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        try:
            sound = urlsplit(url).scheme in schemes and urlsplit(url).port != 0
        except ValueError:  # its text may quote a password
            sound = False
        if not sound:
            raise ValueError(f"this must be an address such as {example}")
        return url

    return AfterValidator(check)


class Work(Section):
    queues: tuple[QueueName, ...] = (DEFAULT_QUEUE,)
    """The queues that `serve` itself reconstructs for. `[]` leaves all of it to `fetal-svr worker`."""
    attempts: int = Field(default=5, ge=1, le=100)
    """A job fails after this many errors, dead workers or overruns."""
    time_limit_seconds: float = Field(default=900, ge=1, le=86400)
    """For one attempt at a reconstruction."""
    lease_seconds: float = Field(default=30, ge=2, le=3600)
    """A worker that is silent for this long loses its job to another."""


class Retention(Section):
    delivered_days: float = Field(default=30, ge=0, le=36500)
    """An exam's files are removed this long after it was delivered or rejected."""
    set_aside_days: float = Field(default=90, ge=0, le=36500)
    """And this long after it was set aside, with nothing to deliver."""
    reserve_gb: float = Field(default=2, ge=0)
    """With less free space than this under `data_dir`, the listener refuses images."""


class Config(Section):
    data_dir: Location
    """Received images, results and, unless `database` is set, the job table."""
    device: Text = "auto"
    """`cpu`, `cuda` or `cuda:N`. `auto` takes a GPU where torch finds one."""
    weights_dir: Location | None = None
    """A folder of networks from `fetal-svr train`, used in place of the shipped ones."""
    database: Annotated[Text, _url_of("postgresql://user@host/name", "postgresql")] | None = Field(
        default=None, repr=False
    )
    """A PostgreSQL address for the job table. Unset, SQLite."""
    broker: Annotated[Text, _url_of("redis://host:6379/0", "redis", "rediss")] | None = Field(default=None, repr=False)
    """A Redis address for waking workers. Unset, a file under `data_dir`."""
    listener: Listener
    console: Console = Console()
    work: Work = Work()
    retention: Retention = Retention()
    destinations: dict[Text, AnyDestination]
    """Each has a name, and the settings of one of three kinds."""
    rules: tuple[Rule, ...] = Field(min_length=1)
    """An exam follows the first rule that any of its images matches."""

    def rule_named(self, name: str | None) -> Rule | None:
        return next((rule for rule in self.rules if rule.name == name), None)
