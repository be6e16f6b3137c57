import numpy as np
import pydicom
import pytest

from dicom_io.derived import write_derived
from dicom_io.exam import read_exam
from dicom_io.planes import PLANES
from reconstruction import RESEARCH_USE
from reconstruction.errors import InputError
from reconstruction.result import PlacedStack, Reconstruction, Verdict, Volume
from tests.dicom.files import save, series
from tests.helpers import dciodvfy_errors, read_series

NAME = "Yamada^Hanako=山田^花子"
MARK_MM = [-8.4, 21.6, 35.6]


def write(tmp_path, axes="fetal", grade="pass", **attributes):
    exam = read_exam(save(tmp_path, series(**attributes)))
    voxels = np.full((8, 10, 12), 100, np.float32)
    voxels[2, 2, 7] = 300
    used = PlacedStack(exam.stacks[0], 0, np.arange(1), np.ones(1), np.eye(4)[None])
    verdict = Verdict(grade, () if grade == "pass" else ("Too much motion.",), {})
    result = Reconstruction(
        Volume(voxels, 0.8, np.array([-10.0, 20, 30]), axes), verdict, (used,), {}, {}, {"finder": "0123abcd"}
    )
    write_derived(result, exam, tmp_path / "out", version=2)
    return sorted((tmp_path / "out").rglob("*.dcm"))


@pytest.mark.parametrize("plane", PLANES)
def test_simpleitk_finds_a_marked_voxel_where_it_was_put(tmp_path, plane):
    write(tmp_path)
    voxels, affine = read_series(tmp_path / "out" / plane)
    assert voxels.size == 8 * 10 * 12
    np.testing.assert_allclose((affine @ [*np.unravel_index(voxels.argmax(), voxels.shape), 1])[:3], MARK_MM, atol=1e-4)


def test_planes_hang_as_radiologists_expect(tmp_path):
    hanging = {path.parent.name: pydicom.dcmread(path).ImageOrientationPatient for path in write(tmp_path)}
    assert hanging == {"axial": [1, 0, 0, 0, 1, 0], "coronal": [1, 0, 0, 0, 0, -1], "sagittal": [0, 1, 0, 0, 0, -1]}


@pytest.mark.parametrize(("axes", "grade"), [("fetal", "pass"), ("scanner", "review")])
def test_dciodvfy_finds_no_error(tmp_path, axes, grade):
    assert [error for path in write(tmp_path, axes, grade)[::7] for error in dciodvfy_errors(path)] == []


@pytest.mark.parametrize("character_set", ["ISO_IR 192", ["", "ISO 2022 IR 87"]])
def test_the_series_joins_the_source_study_and_copies_nothing_else(tmp_path, character_set):
    paths = write(
        tmp_path, SpecificCharacterSet=character_set, PatientName=NAME, AccessionNumber="A1", PatientAddress="Home"
    )
    images = [pydicom.dcmread(path) for path in paths]
    assert {(str(i.PatientName), i.PatientID, i.StudyInstanceUID, i.AccessionNumber) for i in images} == {
        (NAME, "1", "1.2.3", "A1")
    }
    assert {image.SeriesNumber for image in images} == {9021, 9022, 9023}
    assert len({image.SOPInstanceUID for image in images}) == len(images)
    assert images[0].RelatedSeriesSequence[0].SeriesInstanceUID == "1.2.5.1"
    assert "PatientAddress" not in images[0]
    assert all(RESEARCH_USE in image.ImageComments and "research" in image.SeriesDescription for image in images)


@pytest.mark.parametrize("axes", ["fetal", "scanner"])
def test_only_scanner_axes_share_the_sources_frame_of_reference(tmp_path, axes):
    (frame,) = {pydicom.dcmread(path).FrameOfReferenceUID for path in write(tmp_path, axes)}
    assert (frame == "1.2.4") == (axes == "scanner")


def test_a_doubtful_volume_never_looks_like_a_passed_one(tmp_path):
    image = pydicom.dcmread(write(tmp_path, "scanner", "review")[0])
    assert image.SeriesDescription == "REVIEW Fetal brain SVR maternal axial v2 (research)"
    assert "Too much motion." in image.ImageComments


def test_our_own_output_is_no_input(tmp_path):
    with pytest.raises(InputError, match="derived image"):
        read_exam(write(tmp_path))
