"""The configuration's schema."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints
from pydicom.datadict import tag_for_keyword

from dicom_io.planes import PLANES, Plane
from reconstruction.settings import Settings

QUIET_SECONDS = 300.0
"""Longer than the pause in which a radiographer plans the next stack."""


def _ae_title(title: str) -> str:
    if not (0 < len(title) <= 16 and title.isascii() and title.isprintable() and "\\" not in title):
        raise ValueError("an AE title is 1 to 16 plain ASCII characters, with no backslash")
    return title


def _keyword(keyword: str) -> str:
    if tag_for_keyword(keyword) is None:
        raise ValueError("this is not a DICOM keyword; write it as the standard does, such as StudyDescription")
    return keyword


def _not_blank(folder: object) -> object:
    if not str(folder or "").strip():
        raise ValueError("this must name a folder")
    return folder


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
AETitle = Annotated[Text, AfterValidator(_ae_title)]
Port = Annotated[int, Field(ge=1, le=65535)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Listener(Section):
    ae_title: AETitle = "FETALSVR"
    host: Text = "127.0.0.1"
    port: Port = 11112
    callers: tuple[AETitle, ...] = Field(min_length=1)


class Console(Section):
    port: Port = 8080


class Destination(Section):
    ae_title: AETitle
    host: Text
    port: Port


class Match(Section):
    callers: tuple[AETitle, ...] = ()
    attributes: dict[Annotated[str, AfterValidator(_keyword)], str] = {}


class Rule(Section):
    name: Text
    match: Match = Match()
    quiet_seconds: float = Field(QUIET_SECONDS, ge=0, le=86400)
    reconstruction: Settings = Settings()
    planes: tuple[Plane, ...] = Field(PLANES, min_length=1)
    send_to: tuple[Text, ...] = Field(min_length=1)


class Config(Section):
    data_dir: Annotated[Path, BeforeValidator(_not_blank)]
    device: Text = "auto"
    listener: Listener
    console: Console = Console()
    destinations: dict[Text, Destination]
    rules: tuple[Rule, ...] = Field(min_length=1)

    def rule_named(self, name: str | None) -> Rule | None:
        return next((rule for rule in self.rules if rule.name == name), None)
