"""From files to stacks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dicom_io.exam import read_exam, survey
from reconstruction.errors import InputError
from tests.dicom.files import image, pixels_at, save, series
from tests.dicom.forms import as_enhanced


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
        ("series-1-1", 6),
        ("series-1-2", 6),
        ("series-1-3", 7),
    ]
    assert [set(stack.pixels[:, 0, 0] % 100) for stack in stacks[:2]] == [{0}, {7}]


def test_slice_times_give_the_order_of_acquisition(tmp_path):
    (stack,) = read_exam(save(tmp_path, [image(n, AcquisitionTime=f"1000{n:02}.5") for n in range(6)])).stacks
    assert stack.shots.tolist() == [5, 4, 3, 2, 1, 0]


@pytest.mark.parametrize(
    "other",
    [
        {"PatientID": "2"},
        {"PatientBirthDate": "19900101"},
        {"PatientName": "Other^Mother"},
        {"StudyInstanceUID": "1.2.9"},
    ],
)
def test_two_patients_or_studies_are_never_mixed(tmp_path, other):
    with pytest.raises(InputError, match="2 different patients or studies"):
        read_exam(save(tmp_path, series() + series(**other)))


def test_frames_of_reference_are_never_mixed(tmp_path):
    exam = read_exam(save(tmp_path, series(FrameOfReferenceUID="1.9") + series(repeat=1) + series(series=3, repeat=2)))
    assert [stack.name for stack in exam.stacks] == ["series-1.1", "series-3"]
    assert "frame of reference" in exam.set_aside["series-1.2"]


def test_an_exam_with_no_usable_stack_says_why(tmp_path):
    with pytest.raises(InputError, match=r"1 because it is a derived image; 1 because it has only 3 of the 6"):
        read_exam(save(tmp_path, series(ImageType=["DERIVED", "SECONDARY"]) + series(3, series=2)))


def test_signed_pixels_keep_their_sign(tmp_path):
    datasets = series()
    for dataset in datasets:
        dataset.set_pixel_data(dataset.pixel_array.astype(np.int16) - 300, "MONOCHROME2", 12)
    (stack,) = read_exam(save(tmp_path, datasets)).stacks
    assert stack.pixels[:, 0, 0].tolist() == [400, 300, 200, 100, 0, -100, -200, -300]


def test_each_frame_has_its_own_rescale(tmp_path):
    whole = as_enhanced([image(n, RescaleSlope=n + 1, RescaleIntercept=0) for n in range(6)])
    assert read_exam(save(tmp_path, [whole])).stacks[0].pixels[:, 0, 0].tolist() == [3000, 2000, 1200, 600, 200, 0]


@pytest.mark.parametrize("enhanced", [False, True])
def test_a_slice_missing_from_one_dynamic_is_not_taken_from_the_next(tmp_path, enhanced):
    datasets = [image(p, repeat=n, TemporalPositionIdentifier=n + 1) for p in range(8) for n in (2, 0, 1)]
    del datasets[10]
    stacks = read_exam(save(tmp_path, [as_enhanced(datasets)] if enhanced else datasets)).stacks
    assert [(len(s.pixels), set(s.pixels[:, 0, 0] % 100)) for s in stacks] == [(7, {0}), (8, {7}), (8, {14})]


@pytest.mark.parametrize(
    "varying",
    [
        lambda n: {"AcquisitionNumber": n // 3},
        lambda n: {"ReceiveCoilName": f"BO{n}"},
        lambda n: {"SOPInstanceUID": "1.2.6"},
        lambda n: {"ImageOrientationPatient": [0, 1, 1e-5 * n, 0, 0, -1]},
        lambda n: {"ImagePositionPatient": [round(3.33 * n, 1), 0, 0]},
        lambda n: {"ImagePositionPatient": [0.5 * n, 0, 0], "SliceThickness": 0.5},
        lambda n: {"ImagePositionPatient": [1.5 * n, 0, 0]},
    ],
    ids=["acquisitions", "coils", "one UID", "rounded cosines", "rounded positions", "very thin", "overlap"],
)
def test_it_is_still_one_stack(tmp_path, varying):
    (stack,) = read_exam(save(tmp_path, [image(n, **varying(n)) for n in range(8)])).stacks
    assert stack.pixels[:, 0, 0].tolist() == [700, 600, 500, 400, 300, 200, 100, 0]


def test_spacing_stands_in_for_a_missing_thickness_and_never_the_reverse(tmp_path):
    datasets = series(SliceThickness=None) + series(series=2, repeat=1, SpacingBetweenSlices=3)
    assert [(s.thickness_mm, s.spacing_mm) for s in read_exam(save(tmp_path, datasets)).stacks] == [(4, 4), (3, 4)]


def test_a_stack_may_run_through_midnight(tmp_path):
    times = ["235957", "235958", "235959", "000000", "000001", "000002"]
    whole = as_enhanced([image(n, AcquisitionTime=time) for n, time in enumerate(times)])
    assert read_exam(save(tmp_path, [whole])).stacks[0].shots.tolist() == [5, 4, 3, 2, 1, 0]


def test_scrambled_times_are_not_believed(tmp_path):
    (stack,) = read_exam(save(tmp_path, [image(n, AcquisitionTime=f"{3 * n:02}1500") for n in range(6)])).stacks
    assert stack.times_s is None


def test_a_series_sent_again_under_new_uids_counts_once(tmp_path):
    exam = read_exam(save(tmp_path, series(7) + series(8, series=2)))
    assert exam.set_aside == {"series-1": "it is a copy of series-2"}


@pytest.mark.parametrize("mark", [{"SeriesDescription": "haste_ND"}, {"ImageType": ["ORIGINAL", "PRIMARY", "M", "ND"]}])
@pytest.mark.parametrize(("time", "used"), [("100000", ["series-2"]), ("100500", ["series-1", "series-2"])])
def test_an_uncorrected_series_is_left_out_only_beside_its_corrected_twin(tmp_path, mark, time, used):
    datasets = series(AcquisitionTime=time, **mark) + series(series=2, repeat=1, AcquisitionTime="100000")
    assert [stack.name for stack in read_exam(save(tmp_path, datasets)).stacks] == used


@pytest.mark.parametrize(
    ("chosen", "used"),
    [
        (["series-1-2"], ["series-1-2"]),
        (["series-1"], ["series-1-1", "series-1-2"]),
        (["1.2.5.2", "series-3"], ["series-2"]),
        ([], []),
    ],
)
def test_a_choice_limits_the_stacks_and_never_adds_one(tmp_path, chosen, used):
    dynamics = series(AcquisitionNumber=1) + series(repeat=1, AcquisitionNumber=2)
    exam = survey(save(tmp_path, dynamics + series(series=2, repeat=2) + series(series=3, EchoTime=10)), chosen)
    assert [stack.name for stack in exam.stacks] == used
    assert len(exam.set_aside) == 4 - len(used)
