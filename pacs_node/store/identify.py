"""What the job table needs to know of a received object."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from pydicom import Dataset
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from dicom_io.patient import cannot_be_pregnant, exam_key
from dicom_io.sequence import may_be_input
from pacs_node.config import Config
from pacs_node.rules import first_rule, matching_rules, reason_to_leave_out
from pacs_node.store.audit import plain

SHOWN = {
    "patient_name": "PatientName",
    "patient_id": "PatientID",
    "accession": "AccessionNumber",
    "study_date": "StudyDate",
    "study_description": "StudyDescription",
}
LONGEST_SHOWN = 200
PLAIN_SYNTAXES = (ExplicitVRLittleEndian, ImplicitVRLittleEndian)


@dataclass(frozen=True)
class Arrival:
    """The first five are as in the tables."""

    exam: str
    study: str
    image: str
    digest: str
    coding: str
    rules: Collection[str]
    """The names of the rules that it matches."""
    usable: bool
    """Whether it could change a reconstruction."""
    not_fetal: bool = False
    shown: Mapping[str, str] = field(default_factory=dict)
    """The job's columns that the worklist shows."""
    sender: str | None = None
    """For the audit trail, once for each association and exam."""
    at: float = field(default_factory=time.time)


def identify(header: Dataset, syntax: str, caller: str, called: str, config: Config) -> Arrival:
    if not (study := header.StudyInstanceUID):
        raise ValueError("it names no study")
    rules = matching_rules(config.rules, caller, called, header)
    rule = first_rule(config.rules, rules)
    names = [str(header.get(keyword)) for keyword in ("SeriesInstanceUID", "SOPInstanceUID", "ImagePositionPatient")]
    # Equal for a resend, and different for another image under a reused UID or for a whole copy of a cut one.
    digest = hashlib.sha256(repr(names).encode())
    image = digest.hexdigest()[:32]
    digest.update(header.get("PixelData") or b"")
    shown = {column: plain(header.get(keyword) or "", LONGEST_SHOWN) for column, keyword in SHOWN.items()}
    return Arrival(
        exam=exam_key(header),
        study=hashlib.sha256(repr(str(study)).encode()).hexdigest()[:32],
        image=image,
        digest=digest.hexdigest()[:32],
        coding="" if syntax in PLAIN_SYNTAXES else str(syntax),
        rules=rules,
        usable=may_be_input(header) and not (rule and reason_to_leave_out(rule, header)),
        not_fetal=cannot_be_pregnant(header),
        shown=shown | {"caller": caller, "called": called},
    )
