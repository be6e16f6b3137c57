"""Has a PACS send an earlier exam to the listener: C-FIND by accession number, then C-MOVE."""

from __future__ import annotations

from pydicom import Dataset
from pynetdicom import build_context
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelFind as Find  # type: ignore[attr-defined]
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelMove as Move  # type: ignore[attr-defined]

from pacs_node.config import Destination
from pacs_node.delivery.errors import DeliveryError
from pacs_node.net.calling import associated, check_answer
from pacs_node.node import Node
from pacs_node.store import audit
from reconstruction.errors import InputError

LONGEST_ACCESSION = 16
MOST_STUDIES = 10
MOVE_ANSWER_S = 1800
"""A PACS need not report progress, and may have to recall the exam from slow storage."""
UNKNOWN_MOVE_DESTINATION = 0xA801


def fetch(node: Node, user: str, name: str, accession: str) -> int:
    """The number of objects that the PACS sent."""
    pacs, listener, accession = node.config.destinations.get(name), node.config.listener, accession.strip()
    if not isinstance(pacs, Destination):
        raise InputError(f"{name} is not a C-STORE destination; name one that also answers queries.")
    if pacs.ae_title not in listener.titles:
        raise InputError(f"{pacs.ae_title} could not send the exam; add it to listener.callers.")
    if not 0 < len(accession) <= LONGEST_ACCESSION or set(accession) & set("*?\\") or not accession.isprintable():
        raise InputError(f"An accession number is 1 to {LONGEST_ACCESSION} characters, with no * ? or backslash.")
    studies = _find(listener.ae_title, pacs, accession)
    audit.record(node.database, user, "fetch", detail=f"from {name}")
    return sum(_move(listener.ae_title, pacs, study) for study in studies)


def _find(calling: str, pacs: Destination, accession: str) -> list[str]:
    query, found = _query(StudyInstanceUID="", PatientID="", AccessionNumber=accession), {}
    if not accession.isascii():
        query.SpecificCharacterSet = "ISO_IR 192"
    with associated(calling, pacs, [build_context(Find)]) as association:
        for count, (answer, study) in enumerate(association.send_c_find(query, Find)):
            check_answer(answer, pacs, "the query")
            if count > MOST_STUDIES:
                association.abort()
                raise InputError(f"{pacs.address} has over {MOST_STUDIES} studies with that accession number.")
            # Some match loosely, and an empty UID would ask for every study.
            if study and str(study.get("AccessionNumber") or "").strip() == accession and study.get("StudyInstanceUID"):
                found[str(study.StudyInstanceUID)] = str(study.get("PatientID"))
    if not found:
        raise InputError(f"{pacs.address} has no study with that accession number.")
    if len(set(found.values())) > 1:
        raise InputError("More than one patient has that accession number; send the exam from the PACS itself.")
    return list(found)


def _move(calling: str, pacs: Destination, study: str) -> int:
    with associated(calling, pacs, [build_context(Move)], answer_s=MOVE_ANSWER_S) as association:
        *_, (answer, _) = association.send_c_move(_query(StudyInstanceUID=study), calling, Move)
    if answer.get("Status") == UNKNOWN_MOVE_DESTINATION:
        raise DeliveryError(f"{pacs.address} does not know where {calling} is; add the node there.")
    check_answer(answer, pacs, f"to send the exam (check that the node runs, and that the PACS can call {calling})")
    if failed := answer.get("NumberOfFailedSuboperations"):
        raise DeliveryError(f"{pacs.address} could not send {failed} of the exam's objects; see the node's log.")
    return int(answer.get("NumberOfCompletedSuboperations") or 0)


def _query(**keys: str) -> Dataset:
    query = Dataset()
    for keyword, value in {"QueryRetrieveLevel": "STUDY", **keys}.items():
        setattr(query, keyword, value)
    return query
