import json

import pytest
from pydicom.uid import RawDataStorage

from dicom_io.account import account
from dicom_io.exam import read_exam
from pacs_node.cli import main
from tests.dicom.files import image, save, series

pytestmark = pytest.mark.filterwarnings("ignore:Found unknown escape sequence")


@pytest.fixture
def paths(tmp_path):
    axial = {"ImageOrientationPatient": [1, 0, 0, 0, 1, 0], "SeriesDescription": "Mrs Secret\x1b[2J"}
    datasets = [
        *series(EchoTime=10),
        *(image(n, series=2, AcquisitionTime=f"10000{n}") for n in range(7)),
        *(image(n, series=3, ImagePositionPatient=[0, 0, 5 * n], **axial) for n in range(6)),
        image(series=4, SOPClassUID=RawDataStorage),
    ]
    (tmp_path / "Secret.txt").write_text("hello")
    return [*save(tmp_path, datasets), tmp_path / "Secret.txt"]


def test_inspect_tells_what_becomes_of_everything(tmp_path, paths, capsys):
    assert main(["inspect", str(tmp_path)]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "series-1  8 images",
        "  series-1: 8 slices of 32x24, 1x2 mm, 3 mm thick, 4 mm apart, orientation 0",
        "    not used: it is not single-shot T2",
        "series-2  7 images",
        "  series-2: 7 slices of 32x24, 1x2 mm, 3 mm thick, 4 mm apart, timed, orientation 0",
        "    used",
        "series-3  Mrs Secret?[2J  6 images",
        "  series-3: 6 slices of 32x24, 1x2 mm, 3 mm thick, 5 mm apart, orientation 1",
        "    used",
        "series-4  1 image",
        "  not used: it is not an MR image",
        f"{paths[-1]}: not used: it cannot be read as DICOM",
        "2 usable stacks in 2 orientations.",
    ]


def test_inspect_keeps_patients_apart_and_names_none(tmp_path, capsys):
    save(tmp_path, series(7) + series(8, PatientID="2", PatientSex="M"))
    assert main(["inspect", str(tmp_path), "--json"]) == 0
    printed = capsys.readouterr().out
    found = {
        (exam["series"][0]["stacks"][0]["slices"], exam["cannot_be_pregnant"]) for exam in json.loads(printed)["exams"]
    }
    assert found == {(7, False), (8, True)}
    assert "Mother" not in printed


def test_inspect_refuses_an_empty_folder(tmp_path, capsys):
    assert main(["inspect", str(tmp_path)]) == 2
    assert "no DICOM files" in capsys.readouterr().err


def test_reasons_hold_nothing_that_the_sender_wrote(paths):
    assert read_exam(paths).set_aside == {
        "series-1": "it is not single-shot T2",
        "series-4": "it is not an MR image",
        "file-23": "it cannot be read as DICOM",
    }


def test_the_account_includes_what_the_engine_dropped(paths):
    told = account(read_exam(paths), {"series-2": "it shows no brain"})
    stacks = [stack for entry in told["series"] for stack in entry["stacks"]]
    assert [(stack["used"], stack["orientation_group"]) for stack in stacks] == [(False, 1), (False, 1), (True, 0)]
    assert stacks[1]["reason"] == "it shows no brain"
