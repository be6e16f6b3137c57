import subprocess

import pydicom
import pytest

from pacs_node.listener import start_listener
from pacs_node.sender import DeliveryError, send_files
from reconstruction.errors import InputError
from tests.dicom.files import image, save, series
from tests.helpers import system_tool


@pytest.fixture(autouse=True)
def listening(site):
    listener = start_listener(site.config, site.database)
    yield
    listener.shutdown()


def spooled(site):
    return sorted(site.folder.root.glob("spool/*/*"))


@pytest.mark.parametrize(
    ("calling", "called", "answered"),
    [("SCANNER", "FETALSVR", True), ("OTHER", "FETALSVR", False), ("SCANNER", "OTHER", False)],
)
def test_only_known_callers_get_an_echo(site, calling, called, answered):
    command = [system_tool("echoscu"), "-aet", calling, "-aec", called, site.node.host, str(site.node.port)]
    assert (subprocess.run(command, capture_output=True).returncode == 0) is answered


def test_an_acknowledged_image_is_whole_on_disk_and_a_resend_adds_nothing(site, tmp_path):
    datasets = series(3)
    paths = save(tmp_path, datasets)
    send_files(paths + paths, "SCANNER", site.node)
    stored = sorted(map(pydicom.dcmread, spooled(site)), key=lambda dataset: dataset.ImagePositionPatient[0])
    assert [(s.SOPInstanceUID, s.PixelData) for s in stored] == [(d.SOPInstanceUID, d.PixelData) for d in datasets]
    assert [job.state for job in site.jobs()] == ["receiving"]


def test_reused_uids_neither_mix_patients_nor_overwrite_images(site, tmp_path):
    datasets = [
        image(0, SOPInstanceUID="1.1"),
        image(1, SOPInstanceUID="1.1"),
        image(0, SOPInstanceUID="1.1", PatientID="2"),
    ]
    send_files(save(tmp_path, datasets), "SCANNER", site.node)
    assert (len(spooled(site)), len(site.jobs())) == (3, 2)


def test_no_path_comes_from_a_senders_text(site, tmp_path):
    send_files(save(tmp_path, [image(PatientID="../../up", PatientName="../Name")]), "SCANNER", site.node)
    (path,) = spooled(site)
    assert set(path.parent.name + path.stem) <= set("0123456789abcdef")


def test_an_object_with_no_study_is_refused_but_kept(site, tmp_path):
    with pytest.raises(DeliveryError, match="0xC000"):
        send_files(save(tmp_path, [image(StudyInstanceUID=None)]), "SCANNER", site.node)
    assert (len(list(site.folder.root.glob("unreadable/*.dcm"))), site.jobs()) == (1, [])


def test_an_image_that_cannot_be_written_is_not_acknowledged(site, tmp_path):
    (site.folder.root / "spool").write_text("a file where the folder should be")
    with pytest.raises(DeliveryError, match="0xA700"):
        send_files(save(tmp_path, [image()]), "SCANNER", site.node)
    assert site.jobs() == []


def test_a_port_in_use_is_named(site):
    with pytest.raises(InputError, match=f"Cannot listen on 127.0.0.1:{site.node.port}"):
        start_listener(site.config, site.database)
