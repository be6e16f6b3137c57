import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from io import BytesIO

import numpy as np
import pydicom
import pytest
from pynetdicom import build_context
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.dsutils import encode
from pynetdicom.pdu import P_DATA_TF

from pacs_node.config import Destination
from pacs_node.delivery.errors import DeliveryError
from pacs_node.loopback import HOST, free_port
from pacs_node.net import calling
from pacs_node.net.listener import DicomListener
from pacs_node.net.server import MOST_WAITING
from pacs_node.sender import send_files
from pacs_node.store.inbox import Inbox
from reconstruction.errors import InputError
from tests.dicom.files import image, save, series
from tests.helpers import system_tool, wait_for
from tests.node.peers import storescu
from tests.node.site import RULE


def spooled(site):
    return sorted(site.folder.spool.glob("*/*"))


def echoscu(site, *options):
    command = [system_tool("echoscu"), "-aet", "SCANNER", "-aec", "FETALSVR", *options, HOST, str(site.address.port)]
    return subprocess.run(command, capture_output=True, timeout=20).returncode == 0


def open_association(site):
    context = build_context(pydicom.uid.MRImageStorage, pydicom.uid.ExplicitVRLittleEndian)
    return calling.associated("SCANNER", site.address, [context])


def test_only_known_callers_from_their_own_addresses_get_in(site):
    callers = [
        "SCANNER",
        {"ae_title": "NEAR", "addresses": ["127.0.0.0/8"]},
        {"ae_title": "FAR", "addresses": ["192.0.2.1"]},
    ]
    site.configure(listener={"callers": callers, "aliases": ["URGENT"]})
    with site.listening():
        assert [echoscu(site, "-aet", title) for title in ("SCANNER", "NEAR", "FAR", "OTHER")] == [
            True,
            True,
            False,
            False,
        ]
        assert [echoscu(site, "-aec", title) for title in ("URGENT", "OTHER")] == [True, False]


@pytest.mark.parametrize("options", [["-xe"], ["-xi"], ["--max-send-pdu", "4096"]], ids=str)
def test_an_acknowledged_image_is_whole_on_disk_and_a_resend_adds_nothing(site, tmp_path, options):
    datasets = series(3, ImageComments="x" * 9000)
    paths = save(tmp_path, datasets)
    with site.listening():
        assert storescu(site.address.port, paths + paths, *options)
    stored = sorted(map(pydicom.dcmread, spooled(site)), key=lambda dataset: dataset.ImagePositionPatient[0])
    assert [(s.file_meta.MediaStorageSOPInstanceUID, s.PixelData) for s in stored] == [
        (d.SOPInstanceUID, d.PixelData) for d in datasets
    ]
    assert subprocess.run([system_tool("dcmdump"), spooled(site)[0]], capture_output=True).stderr == b""
    assert [(job.state, job.images, job.patient_name) for job in site.jobs()] == [("receiving", 3, "Test^Mother")]


def test_what_a_crash_leaves_in_the_inbox_is_filed_unless_it_was_cut_short(site, tmp_path):
    with site.listening(), open_association(site) as association:
        assert [association.send_c_store(path).Status for path in save(tmp_path, series(3))] == [0, 0, 0]
        association.abort()
    cut = next(path for path in site.folder.inbox.iterdir() if path.stat().st_size)
    cut.write_bytes(cut.read_bytes()[:-10])
    assert site.jobs() == ()
    Inbox(site.node).file(site.node)
    assert [(job.images, job.caller, job.rule) for job in site.jobs()] == [(2, "SCANNER", "fetal-brain")]
    assert (len(spooled(site)), list(site.folder.inbox.iterdir())) == (2, [])


def test_a_compressed_copy_is_a_resend(site, tmp_path):
    (plain,) = save(tmp_path, [image()])
    subprocess.run([system_tool("dcmcjpeg"), "+e1", plain, tmp_path / "jpeg.dcm"], check=True)
    with site.listening():
        send_files([tmp_path / "jpeg.dcm"], "SCANNER", site.address)
        send_files([plain], "SCANNER", site.address)
    (path,) = spooled(site)
    assert pydicom.dcmread(path).file_meta.TransferSyntaxUID.is_compressed
    np.testing.assert_array_equal(pydicom.dcmread(path).pixel_array, pydicom.dcmread(plain).pixel_array)


@pytest.mark.parametrize(
    ("fault", "stored"),
    [("in crumbs", 1), ("cut short", 0), ("two commands", 0), ("no instance UID", 0), ("unknown context", 0)],
)
def test_a_message_counts_only_if_it_is_whole_and_in_order(site, tmp_path, fault, stored):
    request, message = C_STORE(), C_STORE_RQ()
    request.MessageID, request.Priority, request.AffectedSOPClassUID = 1, 2, pydicom.uid.MRImageStorage
    request.AffectedSOPInstanceUID = None if fault == "no instance UID" else "1.1"
    request.DataSet = BytesIO(encode(image(), False, True))
    message.primitive_to_message(request)
    parts = list(message.encode_msg(99 if fault == "unknown context" else 1, 40 if fault == "in crumbs" else 1000))
    with site.listening():
        with open_association(site) as association:
            for part in {"cut short": parts[:-1], "two commands": parts[:1] + parts}.get(fault, parts):
                association.dul.socket.send(P_DATA_TF(part).encode())
            if stored:
                assert association.dimse.get_msg(block=True)[1].Status == 0
            elif fault != "cut short":
                wait_for(lambda: association.is_aborted)
        send_files(save(tmp_path, [image(1)]), "SCANNER", site.address)
    assert len(spooled(site)) == stored + 1


def test_the_called_title_can_choose_the_rule(site, tmp_path):
    site.configure(
        listener={"aliases": ["URGENT"]}, rules=[RULE | {"name": "urgent", "match": {"called": ["URGENT"]}}, RULE]
    )
    with site.listening():
        assert storescu(site.address.port, save(tmp_path, [image()]), called="URGENT")
    assert site.jobs()[0].rule == "urgent"


def test_reused_uids_neither_mix_patients_nor_overwrite_images(site, tmp_path):
    datasets = [
        image(0, SOPInstanceUID="1.1"),
        image(1, SOPInstanceUID="1.1"),
        image(0, SOPInstanceUID="1.1", PatientID="2"),
    ]
    with site.listening():
        send_files(save(tmp_path, datasets), "SCANNER", site.address)
    assert (len(spooled(site)), [bool(job.doubt) for job in site.jobs()]) == (3, [True, True])


def test_no_path_comes_from_a_senders_text(site, tmp_path):
    with site.listening():
        send_files(save(tmp_path, [image(PatientID="../../up", PatientName="../Name\x07")]), "SCANNER", site.address)
    (path,) = spooled(site)
    assert set(path.parent.name + path.stem) <= set("0123456789abcdef")
    assert (path.stat().st_mode & 0o777, site.jobs()[0].patient_name) == (0o600, "../Name")


def test_an_object_with_no_study_is_refused_but_kept_and_the_rest_gets_in(site, tmp_path):
    with site.listening(), open_association(site) as association:
        paths = save(tmp_path, [image(StudyInstanceUID=None), image()])
        assert [association.send_c_store(path).Status for path in paths] == [0xC000, 0]
    assert (len(list(site.folder.unreadable.iterdir())), len(spooled(site))) == (1, 1)


def test_an_image_that_cannot_be_written_is_not_acknowledged(site, tmp_path):
    with site.listening():
        site.folder.inbox.rmdir()
        with pytest.raises(DeliveryError, match="0xA700"):
            send_files(save(tmp_path, [image()]), "SCANNER", site.address)
    assert site.jobs() == ()


def test_an_object_over_the_limit_ends_its_association_alone(site, tmp_path):
    site.configure(listener={"largest_object_mb": 1})
    large, *small = save(tmp_path, [image(EncapsulatedDocument=bytes(size)) for size in (2**21, *[2**19] * 3)])
    with site.listening():
        assert (storescu(site.address.port, [large]), storescu(site.address.port, small)) == (False, True)
    assert len(spooled(site)) == 3


@pytest.mark.parametrize("secure", [False, True])
def test_silent_and_senseless_connections_block_nobody(site, certificates, secure):
    ours = certificates["hospital"]
    site.configure(listener={"tls": ours if secure else None})
    with site.listening(), ExitStack() as stack:
        for opening in [b""] * (MOST_WAITING + 9) + [
            b"\x01",
            b"\x16\x03",
            b"\x01\x00\xff\xff\xff\xff",
            b"GET / HTTP/1.1\r\n",
        ]:
            stack.enter_context(socket.create_connection((HOST, site.address.port))).sendall(opening)
        assert echoscu(site, *["+tls", ours["key"], ours["certificate"], "+cf", ours["authority"]] * secure)


def test_tls_lets_in_only_callers_with_a_trusted_certificate(site, certificates):
    ours, theirs = certificates["hospital"], certificates["stranger"]
    site.configure(listener={"tls": ours})
    with site.listening():
        for options in ([], ["+tla"], ["+tls", theirs["key"], theirs["certificate"]]):
            assert not echoscu(site, *options, *["+cf", ours["authority"]] * bool(options))
        calling.echo("SCANNER", Destination(**site.address.model_dump() | {"tls": ours}))


def test_twenty_senders_at_once_are_kept_apart(site, tmp_path):
    def send(number):
        (tmp_path / str(number)).mkdir()
        datasets = series(10, PatientID=str(number), StudyInstanceUID=f"1.{number}")
        return storescu(site.address.port, save(tmp_path / str(number), datasets))

    with site.listening(), ThreadPoolExecutor(20) as pool:
        assert all(pool.map(send, range(20)))
    assert len(site.jobs()) == 20
    for job in site.jobs():
        assert [pydicom.dcmread(path).PatientID for path in (site.folder.spool / job.exam).iterdir()] == [
            job.patient_id
        ] * 10


def test_new_settings_drop_no_transfer_and_bad_ones_change_nothing(site, tmp_path):
    first, second = save(tmp_path, series(2))
    moved = Destination(ae_title="FETALSVR", host=HOST, port=free_port())
    with site.listening() as listener, open_association(site) as association:
        assert association.send_c_store(first).Status == 0
        site.configure(listener={"port": moved.port, "callers": ["NEW"]})
        listener.reconfigure(site.node)
        assert association.send_c_store(second).Status == 0
        with socket.create_server((HOST, 0)) as taken:
            site.configure(listener={"port": taken.getsockname()[1], "callers": ["NEWER"]})
            for start in (listener.reconfigure, DicomListener):
                with pytest.raises(InputError, match=r"Cannot listen on 127\.0\.0\.1"):
                    start(site.node)
        calling.echo("NEW", moved)
        with pytest.raises(DeliveryError, match="rejected the association"):
            calling.echo("SCANNER", moved)
