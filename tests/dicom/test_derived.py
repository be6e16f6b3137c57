"""What is written."""

from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
from PIL import Image

from dicom_io.derived import write_derived
from dicom_io.exam import read_exam
from dicom_io.notice import write_notice
from dicom_io.outputs import Outputs
from dicom_io.planes import PLANES
from dicom_io.sequence import is_own_output, may_be_input
from reconstruction import RESEARCH_USE, __version__
from reconstruction.errors import InputError
from reconstruction.result import Verdict, Volume
from tests.dicom.files import image, save, series
from tests.dicom.forms import as_enhanced
from tests.dicom.orthanc import rendering_orthanc
from tests.helpers import convert_with_dcm2niix, dcentvfy_errors, dciodvfy_errors, read_series

MARK_MM = [-8.4, 21.6, 35.6]
SHEET = np.random.default_rng(0).integers(0, 255, (15, 21, 3), np.uint8)
"""An odd number of bytes, which DICOM must pad."""
EVERYTHING = Outputs(support_map=True, without_unet=True)


def write(tmp_path, axes="fetal", grade="pass", outputs=EVERYTHING, sources=None, **attributes):
    exam = read_exam(save(tmp_path, sources or series(**attributes)))
    voxels = np.full((8, 10, 12), 100, np.float32)
    voxels[2, 2, 7] = 300
    volume, plain, support = (Volume(voxels * k, 0.8, np.array([-10.0, 20, 30]), axes) for k in (1, 0.5, 1 / 400))
    verdict = Verdict(grade, () if grade == "pass" else ("It turned 40°.",), {})
    used = [SimpleNamespace(stack=stack) for stack in exam.stacks]
    result = SimpleNamespace(
        volume=volume, plain=plain, support=support, verdict=verdict, used=used, models={"finder": "0123abcd"}
    )
    write_derived(result, exam, Image.fromarray(SHEET), tmp_path / "out", outputs, version=2)
    write_notice(exam.headers["series-1"], "Held", ["It turned 40°."], tmp_path / "out" / "notice", 2)
    return sorted((tmp_path / "out").rglob("*.dcm"))


def first_images(paths):
    return {path.parent.name: pydicom.dcmread(path) for path in paths if path.name == "0001.dcm"}


def test_other_readers_find_a_marked_voxel_where_it_was_put(tmp_path):
    write(tmp_path)
    for name in (*PLANES, "support", "without-unet"):
        folder = tmp_path / "out" / name
        for voxels, affine in (read_series(folder), *convert_with_dcm2niix(folder, tmp_path / name)):
            assert voxels.size == 8 * 10 * 12
            index = np.unravel_index(voxels.argmax(), voxels.shape)
            np.testing.assert_allclose((affine @ [*index, 1])[:3], MARK_MM, atol=1e-4)


def test_planes_hang_as_radiologists_expect(tmp_path):
    images = first_images(write(tmp_path))
    hanging = [images[plane].ImageOrientationPatient for plane in ("axial", "coronal", "sagittal")]
    assert hanging == [[1, 0, 0, 0, 1, 0], [1, 0, 0, 0, 0, -1], [0, 1, 0, 0, 0, -1]]


def test_a_series_keeps_its_number_whatever_else_is_written(tmp_path):
    images = first_images(write(tmp_path, outputs=Outputs(("sagittal",), without_unet=True)))
    numbers = {name: each.SeriesNumber for name, each in images.items()}
    assert numbers == {"sagittal": 9023, "without-unet": 9025, "sheet": 9026, "notice": 9027}


@pytest.mark.parametrize(("kind", "number", "start"), [("failed", 9018, "NO VOLUME"), ("doubt", 9019, "IN DOUBT")])
def test_each_kind_of_notice_has_its_number(tmp_path, kind, number, start):
    notice = pydicom.dcmread(write_notice(image(), "Title", ["Words."], tmp_path, 1, kind))
    assert (notice.SeriesNumber, notice.StudyInstanceUID) == (number, "1.2.3")
    assert notice.SeriesDescription.startswith(start)


@pytest.mark.parametrize(("axes", "grade", "enhanced"), [("fetal", "pass", False), ("scanner", "review", True)])
def test_the_validators_find_no_error(tmp_path, axes, grade, enhanced):
    sources = series(PatientPosition="HFS", StudyDate="20200101")
    paths = write(tmp_path, axes, grade, sources=[as_enhanced(sources)] if enhanced else sources)
    assert [error for path in paths if path.stem in ("0001", "0008") for error in dciodvfy_errors(path)] == []
    assert dcentvfy_errors(paths) == []


@pytest.mark.filterwarnings("ignore::UserWarning:pydicom")
def test_a_sources_invalid_values_do_not_make_our_objects_invalid(tmp_path):
    invalid = {"SeriesInstanceUID": "1.02.x", "SOPInstanceUID": "1..2", "FrameOfReferenceUID": "x", "PatientAge": "31"}
    paths = write(tmp_path, "scanner", StudyDate="00010101", PatientSex="U", InstitutionName="x" * 70, **invalid)
    assert [error for path in paths if path.stem == "0001" for error in dciodvfy_errors(path)] == []


def test_orthanc_shows_each_series_in_its_window(tmp_path):
    paths = write(tmp_path)
    with rendering_orthanc(tmp_path / "orthanc") as render:
        shown = {path.parent.name: render(path) for path in paths if path.stem == "0001"}
    np.testing.assert_array_equal(shown.pop("sheet"), SHEET)
    assert shown.pop("notice").std() > 0
    # White is 5% above nearly all voxels, and full support.
    expected = dict.fromkeys(PLANES, 255 / 1.05) | {"without-unet": 255 / 2.1, "support": 255 / 4}
    assert {name: picture[0, 0] for name, picture in shown.items()} == pytest.approx(expected, abs=1.5)


@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        ("ISO_IR 192", "Yamada^Hanako=山田^花子"),
        (["", "ISO 2022 IR 87"], "Yamada^Hanako=山田^花子"),
        (["", "ISO 2022 IR 149"], "Hong^Gilsun=洪^吉順"),
        ("GB18030", "Wang^Fang=王^芳"),
        ("ISO_IR 144", "Иванова^Юлия"),
        ("ISO_IR 100", "Müller^Zoë"),
    ],
)
def test_everything_joins_the_source_study_and_copies_nothing_else(tmp_path, character_set, name):
    source = {"PatientName": name, "StudyDescription": name[-2:], "AccessionNumber": "A1", "PatientAddress": "Home"}
    paths = write(tmp_path, grade="fail", SpecificCharacterSet=character_set, OperatorsName="Home", **source)
    assert {
        (str(i.PatientName), i.StudyDescription, i.PatientID, i.StudyInstanceUID, i.AccessionNumber)
        for i in first_images(paths).values()
    } == {(name, name[-2:], "1", "1.2.3", "A1")}
    assert not any(b"Home" in path.read_bytes() for path in paths)


def test_every_object_is_new_and_says_that_it_is_research(tmp_path):
    images = [pydicom.dcmread(path) for path in write(tmp_path)]
    images += [pydicom.dcmread(path) for path in write(tmp_path)]
    assert len({each.SOPInstanceUID for each in images}) == len(images)
    assert len({each.SeriesInstanceUID for each in images}) == 14
    assert all(each.SOPInstanceUID == each.file_meta.MediaStorageSOPInstanceUID for each in images)
    assert all(RESEARCH_USE in each.ImageComments and "v2 (research)" in each.SeriesDescription for each in images)


def test_the_result_names_its_sources_and_its_makers(tmp_path):
    sources = series(LossyImageCompression="01")
    images = first_images(write(tmp_path, sources=sources))
    named = {item.ReferencedSOPInstanceUID for item in images["sheet"].SourceImageSequence}
    assert named == {source.SOPInstanceUID for source in sources}
    assert images["axial"].SourceImageSequence[0].ReferencedSOPInstanceUID in named
    assert [item.SeriesInstanceUID for item in images["axial"].RelatedSeriesSequence] == ["1.2.5.1"]
    assert images["axial"].SoftwareVersions == [__version__, "finder 0123abcd"]
    assert images["axial"].LossyImageCompression == "01"


@pytest.mark.parametrize("axes", ["fetal", "scanner"])
def test_only_scanner_axes_share_the_sources_frame_of_reference(tmp_path, axes):
    (frame,) = {
        each.FrameOfReferenceUID for each in first_images(write(tmp_path, axes)).values() if each.Modality == "MR"
    }
    assert (frame == "1.2.4") == (axes == "scanner")


def test_a_doubtful_volume_never_looks_like_a_passed_one(tmp_path):
    images = first_images(write(tmp_path, "scanner", "review"))
    del images["notice"]
    assert images["axial"].SeriesDescription == "REVIEW Fetal brain SVR maternal axial v2 (research)"
    assert all(each.SeriesDescription.startswith("REVIEW ") for each in images.values())
    assert all("Verdict: review. It turned 40 degrees." in each.ImageComments for each in images.values())


def test_our_own_output_is_no_input(tmp_path):
    paths = write(tmp_path)
    assert all(is_own_output(each) and not may_be_input(each) for each in first_images(paths).values())
    assert not is_own_output(image(ImageType=["DERIVED", "SECONDARY"]))
    with pytest.raises(InputError, match="7 because it is this software's own output"):
        read_exam(paths)
