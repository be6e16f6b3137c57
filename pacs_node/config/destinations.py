"""Settings of where results go."""

from __future__ import annotations

from typing import Annotated, ClassVar, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from pacs_node.config.values import AETitle, Host, Location, Port, Section, Text


class ClientTls(Section):
    authority: Location
    """A PEM file of the certificates that vouch for the destination, whose certificate must name its host."""
    certificate: Location | None = None
    """A PEM file with the certificate that the node shows."""
    key: Location | None = None
    """A PEM file with its private key, unencrypted."""

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("give both certificate and key, or neither")
        return self


class Destination(Section):
    """C-STORE"""

    kind: ClassVar[str] = "dicom"

    ae_title: AETitle
    """The receiver's AE title."""
    host: Host
    """Its host name or address."""
    port: Port
    """Its port."""
    commitment: bool = False
    """Whether a delivery counts only once the receiver has confirmed it by storage commitment."""
    commitment_seconds: float = Field(default=3600, gt=0, le=7 * 86400)
    """With no confirmation after this long, the images are sent again."""
    tls: ClientTls | None = None
    """With this, the node calls over TLS."""

    @property
    def address(self) -> str:
        return f"{self.ae_title} at {self.host}:{self.port}"


def _web_root(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.query or parts.fragment:
        raise ValueError("this must be the root of a DICOMweb service, such as https://pacs.example.org/dicom-web")
    if parts.username is not None:
        raise ValueError("keep the login out of the address; use username and password_file")
    return url.rstrip("/").removesuffix("/studies")


class WebDestination(Section):
    """DICOMweb"""

    kind: ClassVar[str] = "dicomweb"

    url: Annotated[Text, AfterValidator(_web_root)]
    """The service's root. Images go to `/studies` under it, by STOW-RS."""
    username: Text | None = None
    """For HTTP basic authentication."""
    password_file: Location | None = None
    """A file that holds the password."""
    token_file: Location | None = None
    """A file that holds a bearer token. It is read for each delivery."""
    tls: ClientTls | None = None
    """Without this, an `https` server is checked against the system's certificates."""

    @model_validator(mode="after")
    def _one_way_in(self) -> Self:
        if (self.username is None) != (self.password_file is None) or (self.username and self.token_file):
            raise ValueError("give both username and password_file, or token_file alone")
        if self.tls and urlsplit(self.url).scheme != "https":
            raise ValueError("tls needs a url that starts with https")
        return self

    @property
    def address(self) -> str:
        return self.url


class FolderDestination(Section):
    """Folder"""

    kind: ClassVar[str] = "folder"

    folder: Location
    """An existing folder. Each delivery appears in it whole, as a new subfolder."""

    @property
    def address(self) -> str:
        return str(self.folder)


TAGS = ("<dicom>", "<dicomweb>", "<folder>")
"""Pydantic puts these into an error's place, where a user would not know them."""


def _tag(value: object) -> str:
    names = value if isinstance(value, dict) else getattr(type(value), "model_fields", ())
    return TAGS[1] if "url" in names else TAGS[2] if "folder" in names else TAGS[0]


AnyDestination = Annotated[
    Annotated[Destination, Tag(TAGS[0])]
    | Annotated[WebDestination, Tag(TAGS[1])]
    | Annotated[FolderDestination, Tag(TAGS[2])],
    Discriminator(_tag),
]
