"""The delivery task against real receivers, in this process."""

import pytest

from pacs_node import actions
from pacs_node.cli import main
from pacs_node.delivery.errors import DeliveryError
from pacs_node.loopback import HOST
from pacs_node.work.deliver import deliver_next
from tests.dicom.files import image, save, series
from tests.helpers import wait_for
from tests.node import peers
from tests.node.site import headers, uids
from tests.node.steps import WORKER, claim, finish, reconstructed, states


@pytest.fixture
def stored(site):
    """A job that is ready to be sent."""
    folder = site.folder.result("result") / "dicom/axial"
    folder.mkdir(parents=True)
    for number, dataset in enumerate(series(60)):
        dataset.save_as(folder / f"{number}.dcm", enforce_file_format=True)
    reconstructed(site)
    return folder


def attempt(site):
    site.let_time_pass()
    deliver_next(site.node, WORKER)
    return site.jobs()[0].deliveries[0]


def instances(rest):
    return sorted(one["MainDicomTags"]["SOPInstanceUID"] for one in rest.get("/instances?expand").json())


def knowing_the_node(site):
    return {"DicomModalities": {"node": ["FETALSVR", HOST, site.address.port]}}


def test_a_pacs_that_is_down_refuses_or_breaks_off_gets_the_same_uids_in_the_end(site, stored, tmp_path):
    pacs = tmp_path / "pacs"
    assert "does not answer" in attempt(site).reason
    for option, reason in (("--refuse", "rejected the association"), ("--abort-after", "broke off")):
        with peers.storescp(pacs, site.pacs_port, option):
            assert reason in attempt(site).reason
    with peers.storescp(pacs, site.pacs_port):
        pacs.rmdir()
        assert "refused an image with status 0xA700" in attempt(site).reason
    with peers.storescp(pacs, site.pacs_port, "+xi"):  # Implicit VR alone
        assert attempt(site).state == "delivered"
    assert (uids(pacs), states(site)) == (uids(stored), ["delivered"])


def test_over_tls_each_side_checks_the_other(site, stored, certificates, tmp_path):
    ours, theirs = certificates["hospital"], certificates["stranger"]
    with peers.storescp(
        tmp_path / "pacs", site.pacs_port, "+tls", ours["key"], ours["certificate"], "+cf", ours["authority"]
    ):
        for changes, reason in [
            ({"tls": ours | {"authority": theirs["authority"]}}, "certificate"),
            ({"tls": ours, "host": "localhost"}, "hostname mismatch"),
            ({"tls": theirs | {"authority": ours["authority"]}}, "over TLS"),
            ({"tls": ours | {"key": theirs["key"]}}, "cannot be used for TLS"),
        ]:
            site.configure(destinations={"pacs": site.pacs | changes})
            assert reason in attempt(site).reason
        assert uids(tmp_path / "pacs") == []
        site.configure(destinations={"pacs": site.pacs | {"tls": ours}})
        assert attempt(site).state == "delivered"
    assert uids(tmp_path / "pacs") == uids(stored)


def test_dicomweb_delivers_with_the_right_login_alone(site, stored, tmp_path):
    password, users = tmp_path / "password", {"AuthenticationEnabled": True, "RegisteredUsers": {"node": "secret"}}
    with peers.orthanc(tmp_path / "orthanc", site.pacs_port, Plugins=[peers.dicomweb_plugin()], **users) as rest:
        web = {"url": f"{rest.base_url}/dicom-web/", "username": "node", "password_file": "password"}
        site.configure(destinations={"pacs": web})
        assert "password cannot be read" in attempt(site).reason
        password.write_text("wrong")
        assert "refused the login" in attempt(site).reason
        password.write_text("secret\r\n")
        site.configure(destinations={"pacs": web | {"url": f"{rest.base_url}/elsewhere"}})
        assert "HTTP 404" in attempt(site).reason
        site.configure(destinations={"pacs": web})
        assert attempt(site).state == "delivered"
        assert "answers" in actions.echo(site.node, "ann", "pacs")
        rest.auth = ("node", "secret")
        assert instances(rest) == uids(stored)
    with pytest.raises(DeliveryError, match="does not answer"):
        actions.echo(site.node, "ann", "pacs")


def test_a_folder_gets_the_series_whole_and_once(site, stored, tmp_path):
    site.configure(destinations={"pacs": {"folder": "share"}})
    assert "No such file" in attempt(site).reason
    (tmp_path / "share").mkdir()
    attempt(site)
    actions.resend(site.node, "ann", 1)
    attempt(site)
    (delivered,) = (tmp_path / "share").iterdir()
    assert (uids(delivered), states(site)) == (uids(stored), ["delivered"])
    assert {path.stat().st_mode & 0o007 for path in (delivered, *delivered.rglob("*"))} == {0}


def test_with_storage_commitment_only_the_report_counts(site, stored, tmp_path):
    site.configure(destinations={"pacs": site.pacs | {"commitment": True}})
    with peers.orthanc(tmp_path / "orthanc", site.pacs_port, **knowing_the_node(site)) as rest:
        assert attempt(site).state == "committing"
        wait_for(lambda: [job["State"] for job in rest.get("/jobs?expand").json()] == ["Failure"])  # nobody listens
        assert states(site) == ["sending"]
        with site.listening():
            attempt(site)
            site.wait_until("delivered")
        assert instances(rest) == uids(stored)


def test_images_that_the_pacs_acknowledged_but_dropped_are_not_delivered(site, stored, tmp_path):
    script = tmp_path / "drop.lua"
    script.write_text("function ReceivedInstanceFilter(dicom) return false end")
    site.configure(destinations={"pacs": site.pacs | {"commitment": True}})
    with (
        peers.orthanc(tmp_path / "orthanc", site.pacs_port, LuaScripts=[str(script)], **knowing_the_node(site)),
        site.listening(),
    ):
        attempt(site)
        assert "did not commit" in wait_for(lambda: site.jobs()[0].deliveries[0].reason)
    assert states(site) == ["sending"]


def test_a_notice_keeps_its_uid_through_retries_and_comes_back_to_no_effect(site, tmp_path):
    with site.listening():
        assert peers.storescu(site.address.port, save(tmp_path, [image()]))
        finish(site, claim(site), "review")
        attempt(site)
        made = uids(site.folder.results)
        with peers.storescp(tmp_path / "pacs", site.pacs_port):
            assert attempt(site).state == "delivered"
        assert peers.storescu(site.address.port, list((tmp_path / "pacs").iterdir()))
    (notice,) = headers(tmp_path / "pacs")
    assert ([notice.SOPInstanceUID], notice.StudyInstanceUID, notice.PatientID) == (made, "1.2.3", "1")
    assert [(job.state, job.images) for job in site.jobs()] == [("held", 1)]


def test_an_earlier_exam_is_fetched_by_its_accession_number(site, tmp_path, capsys):
    exams = [("A1", "1", "1.1"), ("A12", "2", "1.2"), ("TWICE", "3", "1.3"), ("TWICE", "4", "1.4")]
    datasets = [one for a, p, s in exams for one in series(3, AccessionNumber=a, PatientID=p, StudyInstanceUID=s)]
    with peers.orthanc(tmp_path / "orthanc", site.pacs_port, **knowing_the_node(site)):
        assert peers.storescu(site.pacs_port, save(tmp_path, datasets), called="PACS")
        for accession, cause in (("A*", "no * ?"), ("A", "no study"), ("TWICE", "More than one"), ("A1", "node runs")):
            assert main(["fetch", accession, "--config", str(site.path)]) == 2
            assert cause in capsys.readouterr().err
        with site.listening():
            assert main(["fetch", "A1", "--config", str(site.path)]) == 0
    assert [(job.accession, job.images, job.caller) for job in site.jobs()] == [("A1", 3, "PACS")]
