"""Takes one C-STORE. It answers Success only once the object is on disk and in the job table."""

from __future__ import annotations

import hashlib
import logging

from pydicom import Dataset
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import evt

from dicom_io.patient import cannot_be_pregnant, exam_key
from dicom_io.sequence import is_own_output, may_be_input
from pacs_node.config import Config
from pacs_node.node import Node
from pacs_node.rules import first_rule, matching_rules, reason_to_leave_out
from pacs_node.store.arrivals import Arrival, record_arrival
from pacs_node.store.audit import plain
from pacs_node.store.files import write_durably

log = logging.getLogger(__name__)

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
SHOWN = {
    "patient_name": "PatientName",
    "patient_id": "PatientID",
    "accession": "AccessionNumber",
    "study_date": "StudyDate",
    "study_description": "StudyDescription",
}
LONGEST_SHOWN = 200


def store(event: evt.Event, node: Node, exams_seen: set[str]) -> int:
    """`exams_seen` are those that this association has sent images of."""
    caller, called = event.assoc.requestor.ae_title, event.assoc.acceptor.ae_title
    try:
        if not node.has_room():
            return OUT_OF_RESOURCES
        content = event.encoded_dataset()
        try:
            if is_own_output(event.dataset):  # a PACS that forwards everything; it has the copy that counts
                return SUCCESS
            arrival = _identify(event.dataset, event.context.transfer_syntax, caller, called, node.config)
        except Exception:  # pydicom parses lazily, and its errors have no common type
            path = node.folder.unreadable / f"{hashlib.sha256(content).hexdigest()[:32]}.dcm"
            write_durably(path, content)
            log.warning("Refused an object of %s that cannot be parsed or names no study; see %s.", caller, path)
            return CANNOT_UNDERSTAND
        path = node.folder.instance(arrival.exam, arrival.digest)
        write_durably(path, content)
        sender = None if arrival.exam in exams_seen else f"{caller} at {event.assoc.requestor.address}"
        record_arrival(node.database, node.config, arrival, path, sender)
    except Exception:  # whatever went wrong, the sender must keep its copy
        log.exception("Refused an object of %s that could not be stored.", caller)
        return OUT_OF_RESOURCES
    exams_seen.add(arrival.exam)
    return SUCCESS


def _identify(header: Dataset, syntax: UID, caller: str, called: str, config: Config) -> Arrival:
    if not header.StudyInstanceUID:
        raise ValueError("no study")
    rules = matching_rules(config.rules, caller, called, header)
    rule, exam = first_rule(config.rules, rules), exam_key(header)
    names = [str(header.get(keyword)) for keyword in ("SeriesInstanceUID", "SOPInstanceUID", "ImagePositionPatient")]
    # Equal for a resend, and different for another image under a reused UID or for a whole copy of a cut one.
    digest = hashlib.sha256(repr(names).encode())
    image = digest.hexdigest()[:32]
    digest.update(header.get("PixelData") or b"")
    shown = {column: plain(header.get(keyword) or "", LONGEST_SHOWN) for column, keyword in SHOWN.items()}
    return Arrival(
        exam=exam,
        study=hashlib.sha256(repr(str(header.StudyInstanceUID)).encode()).hexdigest()[:32],
        image=image,
        digest=digest.hexdigest()[:32],
        coding="" if syntax in (ExplicitVRLittleEndian, ImplicitVRLittleEndian) else str(syntax),
        rules=rules,
        usable=may_be_input(header) and not (rule and reason_to_leave_out(rule, header)),
        not_fetal=cannot_be_pregnant(header),
        shown=shown | {"caller": caller, "called": called},
    )
