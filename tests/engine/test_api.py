import json
import re

import nibabel
import numpy as np
import pytest

from reconstruction import nifti
from reconstruction.api import InputError, Settings, reconstruct_files
from tests.helpers import REPOSITORY, left_over_right


def test_the_manuals_python_example_runs(phantom, tmp_path, monkeypatch, capsys):
    for stack in phantom.stacks:
        nifti.write(tmp_path / "stacks" / f"{stack.name}.nii.gz", stack.pixels.T, nifti.affine_of(stack))
    (example,) = re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs/reconstructing.md").read_text(), re.DOTALL)
    monkeypatch.chdir(tmp_path)
    exec(example, names := {})
    written = nibabel.load("result/volume.nii.gz")
    assert capsys.readouterr().out == "pass ()\n"
    assert written.header.get_zooms() == (1, 1, 1)
    np.testing.assert_allclose(written.get_fdata(), names["voxels"], atol=0.05)
    assert left_over_right(written.get_fdata(), written.affine) > 1.15
    assert nibabel.load("result/support.nii.gz").get_fdata().max() == 100
    assert set(json.loads((tmp_path / "result/report.json").read_text())["models"]) == {
        "finder",
        "outliner",
        "svrmamba",
        "interpolator",
        "overview",
    }


@pytest.mark.parametrize(
    ("stacks", "cause"),
    [
        ("stacks", "a list of NIfTI files"),
        ([], "no usable stack"),
        (["a.png"], "not a NIfTI"),
        (["a.nii"], "cannot be read"),
    ],
)
def test_mistaken_input_is_named(stacks, cause, models):
    with pytest.raises(InputError, match=cause):
        reconstruct_files(stacks, models)


@pytest.mark.parametrize("mistake", [{"voxel_mm": 0.1}, {"voxel_mm": float("nan")}, {"pose_model": "mamba"}])
def test_mistaken_settings_are_refused(mistake):
    with pytest.raises(InputError, match="must"):
        Settings(**mistake)
