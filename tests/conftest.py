import pytest
from hypothesis import settings

from dicom_io.synthetic import write_exam
from reconstruction.models import load_models
from reconstruction.pipeline import reconstruct
from reconstruction.simulation.exam import phantom_exam
from reconstruction.simulation.scanner import Protocol
from tests.helpers import PHANTOM_SIZE

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

PATIENT = {
    "SpecificCharacterSet": "ISO_IR 192",
    "PatientName": "Zzyzx^Zoë",
    "PatientID": "PRIVATE-4711",
    "AccessionNumber": "A17",
}


@pytest.fixture(scope="session")
def models():
    return load_models("cpu")


@pytest.fixture(scope="session")
def phantom():
    return phantom_exam(1, Protocol(stacks=3, matrix=128), size=PHANTOM_SIZE)


@pytest.fixture(scope="session")
def result(phantom, models):
    return reconstruct(phantom.stacks, models)


@pytest.fixture(scope="session")
def exam_files(phantom, tmp_path_factory):
    return write_exam(phantom.stacks, tmp_path_factory.mktemp("exam"), PATIENT)
