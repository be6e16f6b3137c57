"""Delivery by DICOMweb STOW-RS."""

from __future__ import annotations

import json
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import httpx

from pacs_node.config import WebDestination
from pacs_node.delivery.errors import DeliveryError, UnreachableError
from pacs_node.net.calling import ANSWER_S, CONNECT_S
from pacs_node.net.tls import client_context

FILES_A_REQUEST = 50
"""Keeps a request under the body limits of common proxies."""
LARGEST_ANSWER_BYTES = 2**20
STORED = "00081199"
"""ReferencedSOPSequence."""


def send(paths: Sequence[Path], destination: WebDestination) -> None:
    with _client(destination) as client:
        for start in range(0, len(paths), FILES_A_REQUEST):
            batch, boundary = paths[start : start + FILES_A_REQUEST], secrets.token_hex(16)
            opening = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n".encode()
            body = b"".join(opening + path.read_bytes() + b"\r\n" for path in batch) + f"--{boundary}--".encode()
            kind = f'multipart/related; type="application/dicom"; boundary={boundary}'
            with client.stream("POST", "studies", content=body, headers={"Content-Type": kind}) as answer:
                _check(answer, destination)
                # A proxy's login page answers 200 too, so only the list of what was stored counts.
                if (stored := _count_stored(answer)) != len(batch):
                    raise DeliveryError(f"{destination.address} confirmed {stored} of {len(batch)} images.")


def echo(destination: WebDestination) -> None:
    """A search that finds nothing."""
    with _client(destination) as client, client.stream("GET", "studies", params={"0020000D": "2.25.0"}) as answer:
        _check(answer, destination)


@contextmanager
def _client(destination: WebDestination) -> Iterator[httpx.Client]:
    """It follows no redirect and uses no proxy, so images go only where the configuration says."""
    headers, login = {"Accept": "application/dicom+json"}, None
    if destination.token_file:
        headers["Authorization"] = f"Bearer {_secret(destination.token_file)}"
    if destination.username and destination.password_file:
        login = destination.username, _secret(destination.password_file)
    try:
        with httpx.Client(
            base_url=destination.url,
            headers=headers,
            auth=login,
            verify=client_context(destination.tls),
            timeout=httpx.Timeout(ANSWER_S, connect=CONNECT_S),
            trust_env=False,
        ) as client:
            yield client
    except httpx.HTTPError as error:
        cause = error if isinstance(error, httpx.ConnectError) else type(error).__name__
        raise UnreachableError(f"{destination.address} does not answer: {cause}.") from error


def _secret(path: Path) -> str:
    try:
        secret = path.read_text("utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise UnreachableError(f"{path} cannot be read: {error.strerror}.") from error
    if not secret or not secret.isprintable():
        raise UnreachableError(f"{path} must hold the secret alone, on one line.")
    return secret


def _check(answer: httpx.Response, destination: WebDestination) -> None:
    if answer.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
        raise UnreachableError(f"{destination.address} refused the login (HTTP {answer.status_code}); check it.")
    if not answer.is_success:
        raise DeliveryError(f"{destination.address} answered HTTP {answer.status_code}.")


def _count_stored(answer: httpx.Response) -> int:
    try:
        report = json.loads(next(answer.iter_bytes(LARGEST_ANSWER_BYTES), b""))
        return len((report[0] if isinstance(report, list) else report)[STORED]["Value"])
    except (ValueError, LookupError, TypeError):
        return 0
