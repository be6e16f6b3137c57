import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom.uid import EnhancedMRImageStorage

from dicom_io.exam import read_exam
from dicom_io.patient import cannot_be_pregnant
from dicom_io.sequence import reason_to_skip
from reconstruction.errors import InputError
from tests.dicom.files import image, pixels_at, save, series
from tests.helpers import system_tool


def test_pixels_land_where_the_standard_puts_them(tmp_path):
    (stack,) = read_exam(save(tmp_path, series(RescaleSlope=1.5, RescaleIntercept=-2))).stacks
    index = int(np.flatnonzero(stack.origins_mm[:, 0] == -22)[0])
    # Row 5 is 10 mm down, column 7 is 7 mm back: LPS (22, 27, 20).
    np.testing.assert_allclose(stack.scanner_from_pixel(np.array(index), np.array(5), np.array(7)), [-22, -27, 20])
    np.testing.assert_allclose(stack.pixels[index], 1.5 * pixels_at(3) - 2)
    assert (stack.thickness_mm, stack.spacing_mm) == (3, 4)


@given(order=st.permutations(range(8)))
def test_neither_file_order_nor_instance_numbers_matter(tmp_path_factory, order):
    datasets = [image(position, InstanceNumber=number + 1) for number, position in enumerate(order)]
    (stack,) = read_exam(save(tmp_path_factory.mktemp("order"), datasets)).stacks
    assert stack.pixels[:, 0, 0].tolist() == [700, 600, 500, 400, 300, 200, 100, 0]


def test_missing_slices_leave_a_gap_and_copies_count_once(tmp_path):
    (stack,) = read_exam(save(tmp_path, [image(position) for position in (0, 1, 2, 2, 5, 6, 7, 7)])).stacks
    assert stack.origins_mm[:, 0].tolist() == [-38, -34, -30, -18, -14, -10]


def test_a_series_is_split_by_repetition_and_by_orientation(tmp_path):
    repeats = [image(position, repeat=n, InstanceNumber=2 * position + n) for position in range(6) for n in (1, 0)]
    axial = [
        image(n, ImageOrientationPatient=[1, 0, 0, 0, 1, 0], ImagePositionPatient=[0, 0, 4 * n], InstanceNumber=99)
        for n in range(7)
    ]
    stacks = read_exam(save(tmp_path, repeats + axial)).stacks
    assert [(stack.name, len(stack.pixels)) for stack in stacks] == [
        ("series-1", 6),
        ("series-1-2", 6),
        ("series-1-3", 7),
    ]
    assert [set(stack.pixels[:, 0, 0] % 100) for stack in stacks[:2]] == [{0}, {7}]


def test_slice_times_give_the_order_of_acquisition(tmp_path):
    (stack,) = read_exam(save(tmp_path, [image(n, AcquisitionTime=f"1000{n:02}.5") for n in range(6)])).stacks
    assert stack.shots.tolist() == [5, 4, 3, 2, 1, 0]


@pytest.mark.parametrize("tool", [["dcmcjpeg"], ["dcmcjpls"], ["dcmcrle"], ["dcmconv", "+ti"], ["dcmconv", "+tb"]])
def test_other_transfer_syntaxes_read_the_same(tmp_path, tool):
    paths = save(tmp_path, series())
    (plain,) = read_exam(paths).stacks
    for path in paths:
        subprocess.run([system_tool(tool[0]), *tool[1:], path, path], check=True)
    np.testing.assert_array_equal(read_exam(paths).stacks[0].pixels, plain.pixels)


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda data: data[:-200], "pixel data"),
        (lambda data: b"hello", "cannot be read as DICOM"),
        (lambda data: b"", "cannot be read"),
    ],
)
def test_a_damaged_file_costs_only_itself(tmp_path, damage, reason):
    paths = save(tmp_path, series())
    paths[3].write_bytes(damage(paths[3].read_bytes()))
    exam = read_exam(paths)
    assert len(exam.stacks[0].pixels) == 7
    assert reason in exam.set_aside[str(paths[3])]


def test_a_huge_matrix_is_refused_before_decoding(tmp_path):
    datasets = series()
    datasets[0].Rows = datasets[0].Columns = 60000
    assert "too large" in next(iter(read_exam(save(tmp_path, datasets)).set_aside.values()))


@pytest.mark.parametrize("other", [{"PatientID": "2"}, {"PatientName": "Other^Mother"}, {"StudyInstanceUID": "1.2.9"}])
def test_two_patients_or_studies_are_never_mixed(tmp_path, other):
    with pytest.raises(InputError, match="2 different patients or studies"):
        read_exam(save(tmp_path, series() + series(series=2, **other)))


def test_frames_of_reference_are_never_mixed(tmp_path):
    exam = read_exam(save(tmp_path, series(FrameOfReferenceUID="1.9") + series(series=2) + series(series=3)))
    assert [stack.name for stack in exam.stacks] == ["series-2", "series-3"]
    assert "frame of reference" in exam.set_aside["series-1"]


def test_the_uncorrected_copy_of_a_series_is_not_used(tmp_path):
    exam = read_exam(save(tmp_path, series(SeriesDescription="haste_ND") + series(series=2, SeriesDescription="haste")))
    assert [stack.name for stack in exam.stacks] == ["series-2"]


def test_an_exam_with_no_usable_stack_says_why(tmp_path):
    with pytest.raises(InputError, match=r"8 because it is a derived image; 1 because it has only 3 parallel slices"):
        read_exam(save(tmp_path, series(ImageType=["DERIVED", "SECONDARY"]) + series(3, series=2)))


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({}, None),
        ({"SequenceName": None, "EchoTrainLength": 1, "ScanOptions": ["FAST_GEMS", "SS_GEMS"]}, None),
        ({"SequenceName": "TSE", "SeriesDescription": "T2W_SSh_TSE"}, None),
        ({"SequenceName": None, "EchoTrainLength": 92}, None),
        ({"SequenceName": "*tse2d1_15", "EchoTrainLength": 15}, "not single-shot T2"),
        ({"ScanningSequence": ["SE", "IR"]}, "not single-shot T2"),
        ({"ScanningSequence": "EP", "EchoTrainLength": 96}, "not single-shot T2"),
        ({"SliceThickness": 15}, "localiser"),
        ({"SOPClassUID": EnhancedMRImageStorage}, "not a classic"),
    ],
)
def test_single_shot_t2_is_told_from_the_rest(attributes, reason):
    found = reason_to_skip(image(**attributes))
    assert found is None if reason is None else reason in found


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({}, False),
        ({"PatientSex": "F", "PatientAge": "031Y"}, False),
        ({"PatientSex": "M"}, True),
        ({"PatientAge": "018M"}, True),
        ({"PatientBirthDate": "20180101", "StudyDate": "20200101"}, True),
    ],
)
def test_men_and_young_children_are_recognised(attributes, expected):
    assert cannot_be_pregnant(image(**attributes)) is expected
