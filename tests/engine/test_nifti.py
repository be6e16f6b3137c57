import json

import nibabel
import numpy as np
import pytest

from reconstruction import nifti
from reconstruction.errors import InputError

AFFINE = np.array([[0, -1.5, 0, 10], [1.2, 0, 0, 20], [0, 0, -4, 30], [0, 0, 0, 1]])
DATA = np.arange(6 * 5 * 3, dtype=np.float32).reshape(6, 5, 3)


@pytest.fixture
def path(tmp_path):
    nibabel.save(nibabel.Nifti1Image(DATA, AFFINE), tmp_path / "a.b.nii.gz")
    return tmp_path / "a.b.nii.gz"


def test_a_left_handed_stack_keeps_every_voxel_in_its_place(path):
    stack = nifti.read_stack(path)
    assert (stack.name, stack.thickness_mm, stack.pixels[2, 3, 4]) == ("a.b", 4, DATA[4, 3, 2])
    np.testing.assert_allclose(
        stack.scanner_from_pixel(np.array(2), np.array(3), np.array(4)), (AFFINE @ [4, 3, 2, 1])[:3], atol=1e-5
    )
    np.testing.assert_allclose(nifti.affine_of(stack), AFFINE, atol=1e-5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_sidecar_gives_thickness_and_timing(path, encoding):
    path.with_name("a.b.json").write_text(json.dumps({"SliceThickness": 3, "SliceTiming": [2, 0, 1]}), encoding)
    stack = nifti.read_stack(path)
    assert (stack.thickness_mm, stack.shots.tolist()) == (3, [2, 0, 1])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "not a valid BIDS sidecar"),
        ("[1]", "not a valid BIDS sidecar"),
        ('{"SliceThickness": "3 mm"}', "not a valid BIDS sidecar"),
        ('{"SliceThickness": -3}', "SliceThickness"),
        ('{"SliceThickness": 0.003}', "Check the units"),
        ('{"SliceTiming": [0, 1]}', "one time for each of the 3 slices"),
    ],
)
def test_a_bad_sidecar_is_explained(path, text, cause):
    path.with_name("a.b.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        nifti.read_stack(path)


@pytest.mark.parametrize("kept_bytes", [0, 30, -30])
def test_a_file_cut_short_is_named(path, kept_bytes):
    path.write_bytes(path.read_bytes()[:kept_bytes])
    with pytest.raises(InputError, match=r"a\.b\.nii\.gz cannot be read"):
        nifti.read_stack(path)


def test_a_file_with_no_orientation_is_refused_since_its_sides_are_unknown(path):
    nibabel.save(nibabel.Nifti1Image(DATA, None), path)
    with pytest.raises(InputError, match="left and right are unknown"):
        nifti.read_stack(path)


def test_a_huge_stack_is_refused_from_its_header(tmp_path):
    header = nibabel.Nifti1Image(DATA, AFFINE).header
    header.set_data_shape((30000, 30000, 30000))
    (tmp_path / "huge.nii").write_bytes(header.binaryblock + bytes(4))
    with pytest.raises(InputError, match="too large"):
        nifti.read_stack(tmp_path / "huge.nii")


def test_a_mask_must_exist_and_lie_on_its_stack(path, tmp_path):
    stack, mask = nifti.read_stack(path), tmp_path / "mask.nii.gz"
    with pytest.raises(InputError, match="has no mask"):
        nifti.read_mask(mask, stack)
    nibabel.save(nibabel.Nifti1Image(DATA, np.diag([-1, 1, 1, 1]) @ AFFINE), mask)
    with pytest.raises(InputError, match="does not lie on the grid"):
        nifti.read_mask(mask, stack)
