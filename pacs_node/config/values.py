"""The kinds of value that settings share."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationInfo,
    model_validator,
)


def _ae_title(title: str) -> str:
    if not (0 < len(title) <= 16 and title.isascii() and title.isprintable() and "\\" not in title):
        raise ValueError("an AE title is 1 to 16 plain ASCII characters, with no backslash")
    return title


def _host(host: str) -> str:
    if not re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|([0-9a-f]*:){2}[0-9a-f:.]*", host, re.ASCII | re.IGNORECASE):
        raise ValueError("this must be a host name or an IP address alone, with no port or scheme")
    return host


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("this holds a line break or an invisible character; type it again")
    return text


def _not_blank(path: object) -> object:
    if not str(path or "").strip():
        raise ValueError("this must name a file or folder")
    return _printable(path.strip()) if isinstance(path, str) else path


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return ((info.context or {}).get("folder", Path()) / os.path.expanduser(path)).absolute()  # noqa: PTH111 (pathlib's raises)


Text = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=255), AfterValidator(_printable)
]
AETitle = Annotated[Text, AfterValidator(_ae_title)]
Host = Annotated[Text, AfterValidator(_host)]
Port = Annotated[int, Field(ge=1, le=65535)]
Location = Annotated[Path, BeforeValidator(_not_blank), AfterValidator(_beside_the_file)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, hide_input_in_errors=True
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_means_unset(cls, values: object) -> object:
        """Such as a heading whose settings are all commented out."""
        if not isinstance(values, dict):
            return values
        return {name: value for name, value in values.items() if value is not None or name not in cls.model_fields}
