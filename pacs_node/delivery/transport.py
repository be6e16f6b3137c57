"""Chooses the way to a destination by its kind."""

from __future__ import annotations

from pathlib import Path

from pacs_node.config import AnyDestination, Config, Destination, WebDestination
from pacs_node.delivery import folder, web
from pacs_node.delivery.errors import DeliveryError
from pacs_node.net import calling
from pacs_node.sender import send_files


def send(config: Config, destination: AnyDestination, series: Path, name: str) -> list[Path]:
    """Every DICOM file under `series`, which it returns. `name` is for a destination that needs one."""
    if not (paths := sorted(series.rglob("*.dcm"))):
        raise DeliveryError("The series are missing from the data folder; restore them, or run the job again.")
    if isinstance(destination, Destination):
        send_files(paths, config.listener.ae_title, destination)
    elif isinstance(destination, WebDestination):
        web.send(paths, destination)
    else:
        folder.send(series, name, destination)
    return paths


def echo(config: Config, destination: AnyDestination) -> str:
    if isinstance(destination, Destination):
        calling.echo(config.listener.ae_title, destination)
        return f"{destination.address} answers C-ECHO."
    if isinstance(destination, WebDestination):
        web.echo(destination)
        return f"{destination.address} answers a DICOMweb search."
    folder.echo(destination)
    return f"{destination.address} can be written."
