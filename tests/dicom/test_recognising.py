"""Which images are single-shot T2, and whose they are."""

import numpy as np
import pytest
from pydicom.uid import CTImageStorage

from dicom_io.exam import survey
from dicom_io.patient import cannot_be_pregnant, exam_key
from dicom_io.sequence import may_be_input, reason_to_skip
from tests.dicom.files import image, save, series
from tests.dicom.forms import CLASSIC, as_enhanced, item

OTHER = "not single-shot T2"
PLANES = [[1, 0, 0, 0, 1, 0], [1, 0, 0, 0, 0, -1], [0, 1, 0, 0, 0, -1]]


@pytest.mark.parametrize("attributes", [*CLASSIC.values(), {"SequenceName": None, "EchoTrainLength": 92}])
def test_every_vendors_single_shot_is_recognised(attributes):
    assert may_be_input(image(**attributes))
    assert may_be_input(as_enhanced(series(2, **attributes), legacy=True))


def test_ges_private_name_is_found_in_a_renumbered_block():
    dataset = image(SequenceName=None, EchoTrainLength=1)
    dataset.private_block(0x0019, "SOME PACS", create=True).add_new(0x9C, "LO", "ssfse")
    assert not may_be_input(dataset)
    dataset.private_block(0x0019, "GEMS_ACQU_01", create=True).add_new(0x9C, "LO", "ssfse")
    assert may_be_input(dataset)


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"SequenceName": "*tse2d1_15", "EchoTrainLength": 15}, OTHER),
        ({"SequenceName": None, "SeriesDescription": "in phase, crosshair"}, OTHER),
        ({"ScanningSequence": ["SE", "IR"]}, OTHER),
        ({"ScanningSequence": "EP", "EchoTrainLength": 96}, OTHER),
        ({"MRAcquisitionType": "3D", "EchoTrainLength": 140}, OTHER),
        ({"EchoTime": 20}, OTHER),
        ({"EchoTime": 750}, OTHER),
        ({"SliceThickness": 40}, "thick slab"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, "localiser"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "P"]}, "magnitude"),
        ({"ImageType": ["DERIVED", "SECONDARY"]}, "derived"),
        ({"SOPClassUID": CTImageStorage}, "not an MR image"),
        ({"NumberOfFrames": 5000}, "too large"),
    ],
)
def test_everything_else_has_its_reason(attributes, reason):
    dataset = image()
    dataset.update(attributes)
    assert reason in reason_to_skip(dataset)


@pytest.mark.parametrize(
    ("top", "shared"),
    [
        ({"PulseSequenceName": "*tse2d1_15", "SegmentedKSpaceTraversal": "SINGLE"}, {}),
        ({"EchoPulseSequence": "GRADIENT"}, {}),
        ({"EchoPlanarPulseSequence": "YES"}, {}),
        ({}, {"MRModifierSequence": [item(InversionRecovery="YES")]}),
        ({}, {"MREchoSequence": [item(EffectiveEchoTime=12.0)]}),
    ],
)
def test_enhanced_files_are_judged_by_their_own_attributes(top, shared):
    whole = as_enhanced(series(2))
    assert may_be_input(whole)
    whole.update(top)
    whole.SharedFunctionalGroupsSequence[0].update(shared)
    assert OTHER in reason_to_skip(whole)


def test_phase_frames_are_split_from_the_magnitudes_in_their_file(tmp_path):
    whole = as_enhanced(series(repeat=1, ImageType=["ORIGINAL", "PRIMARY", "P"]) + series())
    assert may_be_input(whole)
    (stack,) = survey(save(tmp_path, [whole])).stacks
    assert stack.pixels[:, 0, 0].tolist() == [700, 600, 500, 400, 300, 200, 100, 0]


@pytest.mark.parametrize(("slices", "thickness", "stacks"), [(1, 5, 0), (7, 5, 0), (15, 7, 0), (15, 3, 3)])
def test_an_unmarked_single_shot_localiser_is_told_by_its_geometry(tmp_path, slices, thickness, stacks):
    datasets = [
        image(
            n,
            ImageOrientationPatient=plane,
            ImagePositionPatient=(8 * n * np.cross(plane[:3], plane[3:])).tolist(),
            SliceThickness=thickness,
        )
        for plane in PLANES
        for n in range(slices)
    ]
    exam = survey(save(tmp_path, [as_enhanced(datasets)]))
    assert len(exam.stacks) == stacks
    assert list(exam.set_aside.values()) == ["it is a localiser or a thick slab"] * (3 - stacks)


def test_a_cine_is_set_aside_once(tmp_path):
    exam = survey(save(tmp_path, [image(repeat=n, InstanceNumber=n) for n in range(30)]))
    assert exam.set_aside == {"series-1": "it has only 1 of the 6 slice positions that a stack needs"}


def test_a_rotating_view_is_set_aside_once(tmp_path):
    turns = [[f"{np.cos(a):.6f}", f"{np.sin(a):.6f}", 0, 0, 0, -1] for a in np.radians(np.arange(70))]
    exam = survey(save(tmp_path, [as_enhanced([image(ImageOrientationPatient=turn) for turn in turns])]))
    assert exam.set_aside == {"series-1": "its slices lie in more than 64 orientations or sizes"}


def test_a_name_is_the_same_in_any_character_set_and_with_any_padding(tmp_path):
    name = "Yamada^Hanako=山田^花子"
    datasets = [
        image(0, SpecificCharacterSet="ISO_IR 192", PatientName=name),
        image(1, SpecificCharacterSet=["", "ISO 2022 IR 87"], PatientName=name + "^^"),
        image(2, SpecificCharacterSet="GB18030", PatientName=name),
    ]
    (found,) = survey(save(tmp_path, datasets)).series
    assert {file.exam for file in found.files} == {exam_key(datasets[0])}


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({}, False),
        ({"PatientSex": "F", "PatientAge": "031Y"}, False),
        ({"PatientBirthDate": "00010101", "StudyDate": "00010101"}, False),
        ({"PatientSex": "M"}, True),
        ({"PatientAge": "018M"}, True),
        ({"PatientBirthDate": "20180101", "StudyDate": "20200101"}, True),
    ],
)
def test_men_and_young_children_are_recognised(attributes, expected):
    assert cannot_be_pregnant(image(**attributes)) is expected
