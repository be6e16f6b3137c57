"""Opens an association with a destination, and says why if it cannot."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pydicom import Dataset
from pynetdicom import build_context, evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.status import code_to_category

from pacs_node.config import Destination
from pacs_node.delivery.errors import DeliveryError, UnreachableError
from pacs_node.net.link import NO_STALLS, CallingEntity
from pacs_node.net.tls import client_context

CONNECT_S = 10
ANSWER_S = 60


@contextmanager
def associated(
    calling: str,
    destination: Destination,
    contexts: Sequence[PresentationContext],
    handlers: Sequence[evt.EventHandlerType] = (),
    answer_s: float = ANSWER_S,
) -> Iterator[Association]:
    entity, name = CallingEntity(calling), destination.address
    entity.connection_timeout, entity.dimse_timeout, entity.network_timeout = CONNECT_S, answer_s, answer_s
    tls = client_context(destination.tls) if destination.tls else None
    try:
        association = entity.associate(
            destination.host,
            destination.port,
            list(contexts),
            destination.ae_title,
            tls_args=(tls, destination.host) if tls else None,
            evt_handlers=[*NO_STALLS, *handlers],
        )
    except OSError as error:
        raise UnreachableError(f"{name} cannot be reached: {error.strerror}.") from error
    if association.is_rejected:
        raise UnreachableError(f"{name} rejected the association; check that it knows the AE title {calling}.")
    if not association.is_established:
        if association.rejected_contexts:
            wanted = " or ".join(sorted({one.abstract_syntax.name for one in contexts if one.abstract_syntax}))
            raise DeliveryError(f"{name} does not accept {wanted}.")
        hint = f" over TLS: {tls.failure or 'it may not trust the certificate of the node'}" if tls else ""
        raise UnreachableError(f"{name} does not answer{hint}.")
    try:
        yield association
    finally:
        association.release()


def check_answer(answer: Dataset, destination: Destination, what: str) -> None:
    if "Status" not in answer:
        raise UnreachableError(f"{destination.address} broke off during the transfer.")
    if code_to_category(answer.Status) not in ("Success", "Warning", "Pending"):
        raise DeliveryError(f"{destination.address} refused {what} with status 0x{answer.Status:04X}.")


def echo(calling: str, destination: Destination) -> None:
    with associated(calling, destination, [build_context(Verification)]) as association:
        check_answer(association.send_c_echo(), destination, "the echo")
