"""Whose images these are."""

from __future__ import annotations

import hashlib
import json

from pydicom import Dataset

YOUNGEST_MOTHER_YEARS = 10
SEX_AND_AGE = ("PatientSex", "PatientAge", "PatientBirthDate", "StudyDate")


def exam_key(header: Dataset) -> str:
    """Equal only for one study of one patient, even if a sender reuses a UID. It shows nothing of the patient."""
    identity = [
        str(header.get(keyword) or "").strip().rstrip("^=")
        for keyword in ("StudyInstanceUID", "PatientID", "PatientName", "PatientBirthDate")
    ]
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]


def cannot_be_pregnant(header: Dataset) -> bool:
    """A child's own brain in single-shot T2 looks much like a fetus's, so the pixels cannot be left to decide."""
    sex, age, born, seen = (str(header.get(keyword) or "") for keyword in SEX_AND_AGE)
    if sex == "M":
        return True
    if age[:-1].isdecimal() and age[-1] in "DWMY":
        return int(age[:-1]) / {"D": 365, "W": 52, "M": 12, "Y": 1}[age[-1]] < YOUNGEST_MOTHER_YEARS
    if not all(date[:4].isdecimal() and date[0] in "12" for date in (born, seen)):  # anonymisers write the year 0001
        return False
    return int(seen[:4]) - int(born[:4]) < YOUNGEST_MOTHER_YEARS
