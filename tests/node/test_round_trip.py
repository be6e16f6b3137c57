"""The whole node, as `fetal-svr serve`, between real peers."""

import json
import signal
import socket
import subprocess
import sys
from dataclasses import replace

import httpx
import numpy as np
import pydicom
from scipy import ndimage

from dicom_io.synthetic import write_exam
from pacs_node.cli import main
from pacs_node.loopback import HOST, free_port, wait_for_port
from pacs_node.status import node_status
from tests.conftest import PATIENT
from tests.helpers import dciodvfy_errors, left_over_right, read_series, wait_for
from tests.node import ledger
from tests.node.peers import orthanc, storescp, storescu
from tests.node.site import CHEAP_RULE, RULE, headers, relabel


def command(site, capsys, *arguments, code=0):
    assert main([*map(str, arguments), "--config", str(site.path)]) == code
    return capsys.readouterr().out


def send(site, paths):
    assert storescu(site.address.port, paths)


def test_an_exam_from_storescu_arrives_in_orthanc_with_left_on_the_left_and_no_trace_of_the_patient(
    site, exam_files, tmp_path, capsys
):
    site.configure(console={"enabled": True})
    with orthanc(tmp_path / "orthanc", site.pacs_port) as rest, site.serving() as node:
        send(site, exam_files)
        site.wait_until("delivered")
        (study,) = rest.get("/studies?expand").json()
        series = {one["MainDicomTags"]["SeriesNumber"]: one["Instances"] for one in rest.get("/series?expand").json()}
        (tmp_path / "axial").mkdir()
        for instance in series["9011"]:
            (tmp_path / "axial" / f"{instance}.dcm").write_bytes(rest.get(f"/instances/{instance}/file").content)
        send(site, exam_files + list((tmp_path / "axial").iterdir()))
        assert wait_for_port(site.config.console.port, node)
        metrics = httpx.get(f"http://{HOST}:{site.config.console.port}/metrics", trust_env=False, timeout=60)
        wait_for(lambda: node_status(site.node).healthy)
        printed = "".join(
            command(site, capsys, *words) for words in (["doctor"], ["status"], ["jobs", "--json"], ["audit"])
        )

    assert (node.returncode, [job.state for job in site.jobs()]) == (0, ["delivered"])
    assert "The listener is not running" in command(site, capsys, "status", code=1)
    assert sorted(series) == ["9011", "9012", "9013", "9016"]
    assert study["MainDicomTags"]["StudyInstanceUID"] == pydicom.dcmread(exam_files[0]).StudyInstanceUID
    assert study["PatientMainDicomTags"]["PatientName"] == PATIENT["PatientName"]
    assert dciodvfy_errors(next((tmp_path / "axial").iterdir())) == []
    assert left_over_right(*read_series(tmp_path / "axial")) > 1.15

    kept, broker = list(site.folder.root.rglob("*")), site.folder.broker.read_bytes()
    assert (b"do-due-work" in broker, "delivered" in metrics.text, "SCANNER at 127.0.0.1" in printed) == (True,) * 3
    assert ledger.leaks(site.log.read_bytes(), broker, metrics.content, printed.encode(), str(kept).encode()) == []
    assert {path.stat().st_mode & 0o077 for path in kept} == {0}
    assert {"time", "level", "message"} <= set.intersection(
        *(set(json.loads(line)) for line in site.log.read_text().splitlines())
    )


def test_nothing_doubtful_reaches_pacs_unless_a_person_releases_it(site, phantom, small_files, tmp_path, capsys):
    rng, pacs = np.random.default_rng(0), tmp_path / "pacs"
    tissue = [
        replace(
            one,
            pixels=(500 + 3000 * ndimage.gaussian_filter(rng.normal(size=one.pixels.shape), 3))
            .clip(0)
            .astype(np.float32),
        )
        for one in phantom.stacks
    ]
    two_planes = {
        "name": "two",
        "match": {"attributes": {"StudyID": "two"}},
        "series": {"exclude": {"SeriesNumber": "3"}},
    }
    site.configure(rules=[RULE | two_planes | {"quiet_seconds": 3000}, RULE | {"quiet_seconds": 3000}])
    with storescp(pacs, site.pacs_port), site.serving():
        for paths, state, reason in [
            (relabel(small_files, tmp_path / "child", PatientAge="002Y"), "set_aside", "young child"),
            (relabel(small_files, tmp_path / "man", PatientSex="M"), "set_aside", "is male"),
            (write_exam(tissue, tmp_path / "no-brain"), "set_aside", "No fetal brain"),
            (relabel(small_files, tmp_path / "two", StudyID="two"), "held", "three planes"),
        ]:
            assert not any(job.deliveries for job in site.jobs())
            send(site, paths)
            command(site, capsys, "run", site.jobs()[0].id)
            job = site.wait_until(state)
            assert reason in command(site, capsys, "jobs", "--last", 1)
            assert (site.folder.result(job.result) / "series.json").exists()
        wait_for(lambda: site.jobs()[0].deliveries[0].delivered_at)
        assert [one.SOPClassUID for one in headers(pacs)] == [pydicom.uid.SecondaryCaptureImageStorage]
        command(site, capsys, "release", job.id)
        site.wait_until("delivered")
    assert {one.StudyID for one in headers(pacs)} == {"two"}
    assert all(one.SeriesDescription.startswith(("REVIEW", "FAIL")) for one in headers(pacs) if one.Modality == "MR")


def test_a_running_node_takes_good_edits_and_outlasts_bad_ones_and_a_console_that_cannot_start(site, small_files):
    def logged(text):
        return wait_for(lambda: text in site.log.read_text())

    with socket.create_server((HOST, free_port())) as taken:
        site.configure(
            console={"enabled": True, "port": taken.getsockname()[1]}, rules=[CHEAP_RULE], work={"queues": ["default"]}
        )
        with site.serving() as node:
            logged("console ended with code")
            assert not storescu(site.address.port, small_files[:1], calling="NEW")
            site.configure(listener={"callers": ["NEW"]}, console={"enabled": False})
            logged("Changed: listener, console")
            good = site.path.read_text()
            site.path.write_text(good + "rulez: []\n")
            logged(f"line {len(good.splitlines()) + 1}: rulez")
            assert wait_for(lambda: node_status(site.node).warnings)[0].startswith(
                "The edited configuration was refused"
            )
            site.path.write_text(good.replace("data_dir: data", "data_dir: elsewhere"))
            logged("cannot change data_dir")
            assert storescu(site.address.port, small_files, calling="NEW")
            site.wait_until("sending")
            site.path.write_text(good)
            node.send_signal(signal.SIGHUP)
            logged("Changed: nothing")
            second = subprocess.run(
                [sys.executable, "-m", "pacs_node", "serve", "--config", site.path], capture_output=True, text=True
            )
    assert (node.returncode, second.returncode, "Another node is already serving" in second.stderr) == (0, 2, True)
