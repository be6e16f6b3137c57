"""Settings of what the node listens on."""

from __future__ import annotations

from ipaddress import IPv6Address, ip_address
from typing import Annotated

from pydantic import BeforeValidator, Field, IPvAnyNetwork

from pacs_node.config.values import AETitle, Host, Location, Port, Section


class Caller(Section):
    ae_title: AETitle
    """A calling AE title."""
    addresses: tuple[IPvAnyNetwork, ...] = Field(default=(), min_length=1)
    """The IP addresses or networks, such as `10.1.2.0/24`, that it may call from. Unset, any."""

    def may_call_from(self, address: str) -> bool:
        source = ip_address(address)
        if isinstance(source, IPv6Address):
            source = source.ipv4_mapped or source
        return not self.addresses or any(source in network for network in self.addresses)


class ServerTls(Section):
    certificate: Location
    """A PEM file with the node's certificate and its chain."""
    key: Location
    """A PEM file with its private key, unencrypted."""


class MutualTls(ServerTls):
    authority: Location
    """A PEM file of the certificates that vouch for callers. Every caller must show a certificate."""


def _title_alone(caller: object) -> object:
    return {"ae_title": caller} if isinstance(caller, str) else caller


class Listener(Section):
    ae_title: AETitle = "FETALSVR"
    """The title that senders call, and that the node calls destinations as."""
    aliases: tuple[AETitle, ...] = ()
    """More titles that senders may call, so that the scanner's operator can choose a rule."""
    host: Host = "127.0.0.1"
    """The address to listen on."""
    port: Port = 11112
    """The port to listen on."""
    callers: tuple[Annotated[Caller, BeforeValidator(_title_alone)], ...] = Field(min_length=1)
    """Who is let in. Each is an AE title, or the two settings below."""
    tls: MutualTls | None = None
    """With this, the listener speaks TLS alone."""
    largest_object_mb: int = Field(default=512, ge=1, le=4096)
    """An association that sends a larger object is broken off."""

    @property
    def titles(self) -> tuple[str, ...]:
        return tuple(caller.ae_title for caller in self.callers)

    @property
    def called_titles(self) -> tuple[str, ...]:
        return (self.ae_title, *self.aliases)


class Console(Section):
    enabled: bool = True
    """Whether `serve` runs the web console."""
    host: Host = "127.0.0.1"
    """The address to listen on."""
    port: Port = 8080
    """The port to listen on."""
    tls: ServerTls | None = None
    """With this, the console speaks HTTPS alone."""
