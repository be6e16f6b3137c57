"""Compressed, damaged and oversized files."""

import struct

import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom.encaps import generate_frames
from pydicom.uid import MPEG2MPML, DeflatedExplicitVRLittleEndian, RawDataStorage

from dicom_io import files
from dicom_io.account import account
from dicom_io.exam import read_exam
from dicom_io.pixels import decode
from reconstruction.errors import InputError
from tests.dicom.files import image, pixels_at, save, series
from tests.dicom.forms import SYNTAXES, as_enhanced, recode

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")  # as in the product, they are no errors


def rewrite_stream(path, change):
    """By hand, since pydicom would pad an odd fragment."""
    dataset = pydicom.dcmread(path)
    stream = change(next(generate_frames(dataset.PixelData, number_of_frames=1)))
    start = path.read_bytes().removesuffix(dataset.PixelData + b"\xfe\xff\xdd\xe0" + bytes(4))
    items = [(0xE000, b""), (0xE000, stream), (0xE0DD, b"")]
    path.write_bytes(start + b"".join(struct.pack("<HHI", 0xFFFE, tag, len(data)) + data for tag, data in items))


@pytest.mark.parametrize("syntax", SYNTAXES)
def test_every_transfer_syntax_gives_the_same_pixels(tmp_path, syntax):
    paths = save(tmp_path, [image(0), as_enhanced([image(n) for n in range(1, 7)])])
    for path in paths:
        recode(path, syntax)
    assert pydicom.dcmread(paths[1]).file_meta.TransferSyntaxUID != pydicom.uid.ExplicitVRLittleEndian
    np.testing.assert_array_equal(read_exam(paths).stacks[0].pixels[::-1], [pixels_at(n) for n in range(7)])


def test_compressed_signed_pixels_keep_their_sign(tmp_path):
    datasets = series(6)
    for dataset in datasets:
        dataset.set_pixel_data(dataset.pixel_array.astype(np.int16) - 300, "MONOCHROME2", 16)
    paths = save(tmp_path, datasets)
    for path, syntax in zip(paths, ["jpeg-lossless", "jpeg-ls", "rle"], strict=False):
        recode(path, syntax)
    assert read_exam(paths).stacks[0].pixels[:, 0, 0].tolist() == [200, 100, 0, -100, -200, -300]


def test_a_fragment_of_odd_length_is_read(tmp_path):
    paths = save(tmp_path, series())
    for path, syntax in zip(paths, ["jpeg-lossless", "jpeg-ls", "jpeg-2000"], strict=False):
        recode(path, syntax)
        rewrite_stream(path, lambda stream: stream + b"\0")
    np.testing.assert_array_equal(read_exam(paths).stacks[0].pixels[::-1], [pixels_at(n) for n in range(8)])


@pytest.mark.parametrize("syntax", ["jpeg-lossless", "jpeg-ls", "jpeg-2000", "rle"])
@pytest.mark.parametrize("damage", ["header", "cut"])
def test_a_damaged_stream_costs_only_its_file(tmp_path, syntax, damage):
    paths = save(tmp_path, series())
    for path in paths[2:5]:
        recode(path, syntax)
    changes = {"header": lambda s: s[:4] + b"\xff" * 40 + s[44:], "cut": lambda s: s[: len(s) // 4 * 2]}
    rewrite_stream(paths[3], changes[damage])
    exam = read_exam(paths)
    assert exam.stacks[0].pixels[:, 0, 0].tolist() == [700, 600, 500, 400, 200, 100, 0]
    assert exam.set_aside == {"file-4": files.BAD_PIXELS}


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda data: data[:-200], "pixel data are damaged"),
        (lambda data: data[: data.index(b"Mother")], "cut short"),
        (lambda data: data.replace(b"\x08\x00\x18\x00UI", b"\x08\x00\x18\x00ZZ"), "cannot be read as DICOM"),
        (lambda data: b"hello", "cannot be read as DICOM"),
        (lambda data: b"", "cannot be read"),
    ],
)
def test_a_damaged_file_costs_only_itself(tmp_path, damage, reason):
    paths = save(tmp_path, series())
    paths[3].write_bytes(damage(paths[3].read_bytes()))
    exam = read_exam(paths)
    assert len(exam.stacks[0].pixels) == 7
    assert reason in exam.set_aside["file-4"]


@pytest.mark.parametrize("cut", [0, -1])
def test_a_cut_image_that_was_sent_again_is_whole(tmp_path, cut):
    datasets = series()
    paths = save(tmp_path, [*datasets, datasets[0]])
    paths[cut].write_bytes(paths[cut].read_bytes()[:-200])
    assert len(read_exam(paths).stacks[0].pixels) == 8


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"Rows": 60000, "Columns": 60000}, "too large"),
        ({"NumberOfFrames": 10**6}, "too large"),
        ({"NumberOfFrames": 2}, "does not describe each of its frames"),
        ({"ImagePositionPatient": None}, "ImagePositionPatient"),
        ({"ImageOrientationPatient": [0] * 6}, "ImageOrientationPatient"),
        ({"PixelSpacing": [2, -1]}, "PixelSpacing"),
        ({"SOPClassUID": RawDataStorage}, "not an MR image"),
    ],
)
def test_an_unusable_header_costs_only_its_file(tmp_path, attributes, reason):
    datasets = series()
    datasets[0].update(attributes)
    exam = read_exam(save(tmp_path, datasets))
    assert len(exam.stacks[0].pixels) == 7
    assert reason in exam.set_aside["file-1"]


@pytest.mark.parametrize(
    ("syntax", "reason"), [(DeflatedExplicitVRLittleEndian, "deflated"), (MPEG2MPML, "unsupported")]
)
def test_an_unsupported_syntax_costs_only_its_file(tmp_path, syntax, reason):
    datasets = series()
    datasets[0].file_meta.TransferSyntaxUID = syntax
    if syntax.is_compressed:
        datasets[0].PixelData = pydicom.encaps.encapsulate([b"film"])
    assert reason in read_exam(save(tmp_path, datasets)).set_aside["file-1"]


def test_a_stack_past_the_limit_is_set_aside_undecoded(tmp_path, monkeypatch):
    paths, asked = save(tmp_path, [as_enhanced(series(513)), *series(series=2)]), []
    monkeypatch.setattr(files, "decode", lambda headers: asked.extend(headers) or decode(headers))
    assert "The limits are 512 slices" in read_exam(paths).set_aside["series-1"]
    assert asked == paths[1:]


def test_an_exam_past_the_limits_is_refused_before_any_pixel_is_decoded(tmp_path, monkeypatch):
    monkeypatch.delattr(files, "decode")
    whole = as_enhanced(series(30))
    whole.Rows = whole.Columns = 2048
    with pytest.raises(InputError, match="536,870,912 pixels"):
        read_exam(save(tmp_path, [whole] * 5))
    with pytest.raises(InputError, match="limit is 20,000"):
        read_exam([tmp_path / "absent"] * 20_001)


@pytest.mark.parametrize("enhanced", [False, True])
@settings(max_examples=100)
@given(changes=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 255)), min_size=1, max_size=4))
def test_no_damage_to_a_header_reaches_another_series(tmp_path_factory, enhanced, changes):
    """The one exception: a file that now names another patient, study or frame cannot be told from one that is."""
    victim = as_enhanced(series(6, series=2, repeat=1)) if enhanced else image(series=2)
    paths = save(tmp_path_factory.mktemp("damage"), [as_enhanced(series(6)), victim])
    data = bytearray(paths[1].read_bytes())
    for place, value in changes:
        data[128 + int(place * (data.index(b"\xe0\x7f\x10\x00OW") - 129))] = value
    paths[1].write_bytes(data)
    try:
        exam = read_exam(paths, ["1.2.5.1"])
    except InputError as error:
        refusal = str(error)
    else:
        np.testing.assert_array_equal(exam.stacks[0].pixels[::-1], [pixels_at(n) for n in range(6)])
        assert account(exam)["series"]
        return
    assert "different patients or studies" in refusal
