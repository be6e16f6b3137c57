import json
import subprocess
import sys

import nibabel
import numpy as np
import pytest
from PIL import Image

from pacs_node.cli import main
from reconstruction import nifti
from tests.helpers import left_over_right, read_series


@pytest.fixture(scope="module")
def nifti_exam(phantom, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nifti")
    for stack, part in zip(phantom.stacks, phantom.parts, strict=True):
        for kind, array in (("stacks", stack.pixels), ("masks", (part.depth_mm < 0).astype(np.uint8))):
            nifti.write(folder / kind / f"{stack.name}.nii.gz", array.T, nifti.affine_of(stack))
        (folder / "stacks" / f"{stack.name}.json").write_text('{"SliceThickness": 3}')
    return folder


def run(*arguments):
    return main([str(argument) for argument in arguments])


def test_nifti_input_leaves_a_volume_a_report_a_picture_and_masks(nifti_exam, tmp_path, capsys):
    assert run("reconstruct", nifti_exam, "--out", tmp_path) == 0
    assert "Find brain ..." in capsys.readouterr().err
    report, volume = json.loads((tmp_path / "report.json").read_text()), nibabel.load(tmp_path / "volume.nii.gz")
    assert (report["verdict"], report["reasons"], report["axes"]) == ("pass", [], "fetal")
    assert report["seconds"]["total"] >= report["seconds"]["super_resolve"] > 0
    assert {entry["stack"] for entry in report["slices"]} == {"stack-1", "stack-2", "stack-3"}
    assert all(np.linalg.det(entry["volume_from_scanner"]) == pytest.approx(1, abs=1e-3) for entry in report["slices"])
    assert left_over_right(volume.get_fdata(), volume.affine) > 1.15
    found, true = (nibabel.load(folder / "masks/stack-2.nii.gz") for folder in (tmp_path, nifti_exam))
    np.testing.assert_allclose(found.affine, true.affine, atol=1e-3)
    assert (found.get_fdata() == true.get_fdata()).mean() > 0.97
    with Image.open(tmp_path / "before-and-after.png") as picture:
        assert np.array(picture).std() > 20


def test_a_second_result_replaces_the_first_whole_and_a_mistyped_option_does_not(nifti_exam, exam_files, tmp_path):
    assert run("reconstruct", *exam_files, "--out", tmp_path) == 0
    assert left_over_right(*read_series(tmp_path / "dicom/coronal")) > 1.15
    two = [nifti_exam / f"stacks/stack-{number}.nii.gz" for number in (1, 2)]
    assert run("reconstruct", *two, "--masks", nifti_exam / "masks", "--out", tmp_path) == 3
    for mistake in (["--device", "cuda:99"], ["--weights", nifti_exam], ["--voxel-mm", "50"]):
        assert run("reconstruct", *two, "--out", tmp_path, *mistake) == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "before-and-after.png",
        "masks",
        "quality-sheet.png",
        "report.json",
        "support.nii.gz",
        "volume.nii.gz",
    ]


def test_bad_input_exits_2_and_names_the_cause(nifti_exam, exam_files, tmp_path, capsys):
    (tmp_path / "empty").mkdir()
    (tmp_path / "broken.nii.gz").write_text("not an image")
    (tmp_path / "bad.yaml").write_text("listner: {}")
    out = ["--out", tmp_path / "out"]
    for arguments, cause in [
        (["reconstruct", tmp_path / "absent", *out], "does not exist"),
        (["reconstruct", tmp_path / "empty", *out], "no usable stack"),
        (["reconstruct", tmp_path / "bad.yaml", *out], "cannot be read as DICOM"),
        (["reconstruct", tmp_path / "broken.nii.gz", *out], "broken.nii.gz cannot be read"),
        (["reconstruct", nifti_exam / "stacks/stack-1.nii.gz", *out], "one orientation only"),
        (["reconstruct", nifti_exam, exam_files[0], *out], "both NIfTI and DICOM"),
        (["reconstruct", nifti_exam / "stacks", "--out", nifti_exam], "would be overwritten"),
        (["serve", "--config", tmp_path / "bad.yaml"], "line 1: listner: this is not a setting"),
        (["demo", "--exam", tmp_path / "empty", *out], "must hold one exam"),
    ]:
        assert run(*arguments) == 2
        assert cause in capsys.readouterr().err
    assert len(list((nifti_exam / "masks").iterdir())) == 3


def test_help_and_the_listener_load_no_torch():
    code = "import sys, pacs_node.cli, pacs_node.commands.serve; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("own_exam", [False, True])
def test_the_demo_leaves_the_returned_series_and_a_picture(nifti_exam, tmp_path, own_exam):
    assert run("demo", "--out", tmp_path, *["--exam", nifti_exam] * own_exam) == 0
    assert sorted(path.name for path in (tmp_path / "pacs").iterdir()) == [f"series-901{n}" for n in (1, 2, 3, 6)]
    assert min(read_series(tmp_path / "pacs/series-9011")[0].shape) > 60
    assert (tmp_path / "before-and-after.png").exists()
