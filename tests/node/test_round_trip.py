"""The whole node, as `fetal-svr serve`, between real peers."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pydicom
import pytest

from dicom_io.synthetic import write_exam
from pacs_node.cli import main
from pacs_node.loopback import HOST, free_port, small_pacs, wait_for_port
from pacs_node.sender import send_files
from tests.conftest import PATIENT
from tests.helpers import dciodvfy_errors, left_over_right, read_series, system_tool, wait_for


@contextmanager
def orthanc(folder, dicom_port):
    """Yields a function that reads its REST interface."""
    http_port = free_port()
    settings = {
        "StorageDirectory": str(folder),
        "IndexDirectory": str(folder),
        "DicomAet": "PACS",
        "DicomPort": dicom_port,
        "HttpPort": http_port,
        "RemoteAccessAllowed": False,
        "SyncStorageArea": False,
    }
    folder.mkdir()
    (folder / "orthanc.json").write_text(json.dumps(settings))

    def get(path):
        with build_opener(ProxyHandler({})).open(f"http://{HOST}:{http_port}{path}") as answer:
            return answer.read()

    with subprocess.Popen([system_tool("Orthanc"), f"--logfile={folder / 'log'}", folder / "orthanc.json"]) as server:
        try:
            assert wait_for_port(http_port, server)
            yield get
        finally:
            server.terminate()


def storescu(site, paths):
    command = [system_tool("storescu"), "-aet", "SCANNER", "-aec", "FETALSVR", HOST, str(site.node.port), *paths]
    subprocess.run(command, check=True, env=os.environ | {"TCP_NODELAY": "1"})


def descendants(pid):
    children = [
        int(child) for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()
    ]
    return children + [grandchild for child in children for grandchild in descendants(child)]


def uids(folder):
    return sorted(pydicom.dcmread(path, stop_before_pixels=True).SOPInstanceUID for path in folder.rglob("*.dcm"))


def test_an_exam_from_storescu_arrives_in_orthanc_as_a_volume_with_left_on_the_left(site, exam_files, tmp_path):
    with orthanc(tmp_path / "orthanc", site.pacs_port) as get, site.serving() as node:
        storescu(site, exam_files)
        site.wait_until("delivered")
        (study,) = json.loads(get("/studies?expand"))
        series = {
            one["MainDicomTags"]["SeriesDescription"]: one["Instances"] for one in json.loads(get("/series?expand"))
        }
        axial = series["Fetal brain SVR axial v1 (research)"]
        (tmp_path / "axial").mkdir()
        for instance in axial:
            (tmp_path / "axial" / f"{instance}.dcm").write_bytes(get(f"/instances/{instance}/file"))
        assert get(f"/instances/{axial[0]}/preview").startswith(b"\x89PNG")

    assert node.returncode == 0
    assert len(series) == 3
    assert study["MainDicomTags"]["StudyInstanceUID"] == pydicom.dcmread(exam_files[0]).StudyInstanceUID
    assert study["PatientMainDicomTags"]["PatientName"] == PATIENT["PatientName"]
    assert dciodvfy_errors(tmp_path / "axial" / f"{axial[0]}.dcm") == []
    assert left_over_right(*read_series(tmp_path / "axial")) > 1.15

    kept = [path for path in site.folder.root.rglob("*") if path.is_file()]
    traces = (
        site.log.read_bytes()
        + str(kept).encode()
        + b"".join(path.read_bytes() for path in kept if path.suffix != ".dcm")
    )
    assert b"Zzyzx" not in traces
    assert PATIENT["PatientID"].encode() not in traces
    assert {path.stat().st_mode & 0o077 for path in kept if path.suffix == ".dcm"} == {0}


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="finds the node's processes through Linux's /proc")
def test_an_exam_outlives_a_kill_and_a_pacs_outage_and_arrives_once(site, exam_files, tmp_path):
    with site.serving() as node:
        send_files(exam_files, "SCANNER", site.node)
        site.wait_until("reconstructing")
        for pid in [*descendants(node.pid), node.pid]:
            os.kill(pid, signal.SIGKILL)
    with site.serving():
        site.wait_until("sending")
        assert "does not answer" in wait_for(lambda: site.jobs()[0].deliveries[0].reason)
        with small_pacs(tmp_path / "pacs", site.pacs_port):
            job = site.wait_until("delivered")
        send_files(exam_files + list((tmp_path / "pacs").rglob("*.dcm"))[:5], "SCANNER", site.node)
    assert uids(tmp_path / "pacs") == uids(site.folder.result(job.result)) != []
    assert [job.state for job in site.jobs()] == ["delivered"]


def test_nothing_doubtful_reaches_pacs_unless_a_person_releases_it(site, phantom, tmp_path, capsys):
    config = ["--config", str(site.path)]
    with small_pacs(tmp_path / "pacs", site.pacs_port), site.serving():
        for name, stacks, attributes, state, reason in [
            ("child", phantom.stacks, {"PatientAge": "002Y"}, "set_aside", "young child"),
            ("one", phantom.stacks[:1], {}, "set_aside", "one orientation only"),
            ("two", phantom.stacks[:2], {}, "held", "three planes"),
        ]:
            send_files(write_exam(stacks, tmp_path / name, attributes), "SCANNER", site.node)
            job = site.wait_until(state)
            assert main(["jobs", *config, "--last", "1"]) == 0
            assert reason in capsys.readouterr().out
        assert not (tmp_path / "pacs").exists()
        assert main(["release", str(job.id), *config]) == 0
        site.wait_until("delivered")
    assert pydicom.dcmread(next((tmp_path / "pacs").rglob("*.dcm"))).SeriesDescription.startswith(("REVIEW", "FAIL"))
    assert len(list(site.folder.root.glob("spool/*/*.dcm"))) == sum(
        len(phantom.stacks[n].pixels) for n in (0, 1, 2, 0, 0, 1)
    )


def test_a_second_node_on_the_same_data_is_refused(site):
    with site.serving():
        second = subprocess.run(
            [sys.executable, "-m", "pacs_node", "serve", "--config", site.path], capture_output=True, text=True
        )
    assert second.returncode == 2
    assert "Another node is already serving" in second.stderr
