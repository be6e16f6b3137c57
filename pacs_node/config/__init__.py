"""The configuration's schema. Each setting's docstring is its row in docs/configuration.md."""

from pacs_node.config.destinations import AnyDestination, ClientTls, Destination, FolderDestination, WebDestination
from pacs_node.config.root import Config, Retention, Work
from pacs_node.config.rules import Match, Rule, SeriesFilter
from pacs_node.config.servers import Caller, Console, Listener

__all__ = [
    "AnyDestination",
    "Caller",
    "ClientTls",
    "Config",
    "Console",
    "Destination",
    "FolderDestination",
    "Listener",
    "Match",
    "Retention",
    "Rule",
    "SeriesFilter",
    "WebDestination",
    "Work",
]
