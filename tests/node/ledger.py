"""Sends numbered exams as a scanner would, and checks what reached PACS against them."""

import time
from collections import defaultdict
from dataclasses import dataclass

from pydicom.uid import MRImageStorage

from pacs_node import worklist
from tests.node.peers import storescu
from tests.node.site import headers, relabel, uids

SURNAME, ID_PREFIX = "Zzyzx", "PRIVATE-"


@dataclass(frozen=True)
class Sent:
    patient: str
    paths: list


def prepare(template, folder, number):
    patient = f"{ID_PREFIX}{number}"
    return Sent(
        patient, relabel(template, folder / f"exam-{number}", PatientID=patient, PatientName=f"{SURNAME}^{number}")
    )


def send_until_acknowledged(site, exam):
    """A scanner starts the whole exam again when a transfer breaks."""
    deadline = time.monotonic() + 300
    while not storescu(site.address.port, exam.paths):
        assert time.monotonic() < deadline, "the node never came back"
        time.sleep(0.2)


def faults(site, exams, pacs_folder):
    """Empty if each exam is in PACS once, whole, under its own patient, and made from its own images alone."""
    received, jobs, found = defaultdict(list), defaultdict(list), []
    for header in headers(pacs_folder):
        received[header.PatientID].append(header)
    for job in site.jobs():
        jobs[job.patient_id].append(job)
    for exam in exams:
        got, sources = received.pop(exam.patient, []), headers(exam.paths[0].parent)
        if [job.state for job in jobs[exam.patient]] != ["delivered"]:
            found.append(f"{exam.patient}: jobs {[job.state for job in jobs[exam.patient]]}")
            continue
        (job,) = jobs[exam.patient]
        spooled = worklist.source_paths(site.node, job)
        volume = [one for one in got if one.SOPClassUID == MRImageStorage]
        cited = {item.SeriesInstanceUID for one in volume for item in one.RelatedSeriesSequence}
        checks = {
            "all its images were used": len(spooled) == len(sources)
            and uids(spooled[0].parent) == sorted(one.SOPInstanceUID for one in sources),
            "PACS has just what was made": sorted(one.SOPInstanceUID for one in got)
            == uids(site.folder.result(job.result)),
            "there is one volume": len({one.SeriesInstanceUID for one in volume}) == 1,
            "it is in its own study": {(one.StudyInstanceUID, one.PatientName) for one in got}
            == {(sources[0].StudyInstanceUID, sources[0].PatientName)},
            "it cites its own series": bool(cited) and cited <= {one.SeriesInstanceUID for one in sources},
        }
        found += [f"{exam.patient}: not true that {claim}" for claim, holds in checks.items() if not holds]
    return found + [f"{patient}: never sent, yet in PACS" for patient in received]


def leaks(*contents):
    return [word for word in (SURNAME, ID_PREFIX) for content in contents if word.lower().encode() in content.lower()]
