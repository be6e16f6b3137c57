"""Left stays left, from a scanner's files to what other programs read from ours."""

from itertools import cycle

import numpy as np
import pytest

from dicom_io.exam import read_exam
from dicom_io.planes import PLANES
from pacs_node.processing import process_exam
from reconstruction.settings import Settings
from reconstruction.stack import Stack
from reconstruction.stopwatch import Stopwatch
from tests.dicom.files import save
from tests.dicom.forms import FORMS, in_form, on_her_side, seen_from_behind
from tests.helpers import convert_with_dcm2niix, left_over_right, read_series

LIES = [(False, False), (True, False), (False, True), (True, True)]
CYST_CONTRAST = 1.15
"""A mirrored volume gives the inverse of a true one's ratio, and so under 1."""


def scanned(folder, stacks, form, reverse, sideways):
    stacks = [seen_from_behind(stack) if reverse else stack for stack in stacks]
    stacks = [on_her_side(stack) if sideways else stack for stack in stacks]
    return read_exam(save(folder, in_form(stacks, form, PatientPosition="HFDL" if sideways else "HFS")))


@pytest.mark.parametrize(("reverse", "sideways"), LIES)
@pytest.mark.parametrize("form", FORMS)
def test_a_mark_is_read_where_the_scanner_saw_it(tmp_path, form, reverse, sideways):
    pixels = np.zeros((6, 10, 12), np.float32)
    pixels[1, 2, 3] = 500
    origins_mm = np.array([10.0, 20, 30]) + np.arange(6)[:, None] * [0, -3.2, 2.4]
    oblique = Stack("oblique", pixels, origins_mm, np.array([[1.0, 0, 0], [0, 1.2, 1.6]]), 3)
    (stack,) = scanned(tmp_path, [oblique], form, reverse, sideways).stacks
    (mark_mm,) = stack.scanner_from_pixel(*np.nonzero(stack.pixels))
    np.testing.assert_allclose(mark_mm, [-19.2, 13, 35.6] if sideways else [13, 19.2, 35.6], atol=1e-4)
    assert stack.pixels.max() == 500


@pytest.mark.parametrize(("form", "lie"), list(zip(FORMS, cycle(LIES))), ids=str)
def test_the_phantoms_cyst_reaches_pacs_on_its_left(tmp_path, phantom, models, form, lie):
    exam, out = scanned(tmp_path, phantom.stacks, form, *lie), tmp_path / "out"
    out.mkdir()
    result = process_exam(exam, models, Settings(), out, Stopwatch())
    assert result.volume.axes == "fetal"
    assert {folder.name for folder in (out / "dicom").iterdir()} == {*PLANES, "sheet"}
    assert (out / "series.json").exists()
    for plane in PLANES:
        (converted,) = convert_with_dcm2niix(out / "dicom" / plane, tmp_path / plane)
        assert left_over_right(*converted) > CYST_CONTRAST
        assert left_over_right(*read_series(out / "dicom" / plane)) > CYST_CONTRAST
