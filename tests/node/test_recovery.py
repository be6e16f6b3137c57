"""Things break under a running node, and no hand is needed."""

import json
import subprocess
import sys
from contextlib import ExitStack, closing

import psutil
import pytest
import redis
from pynetdicom import AE, AllStoragePresentationContexts, evt

from benchmarks import kills
from pacs_node.delivery.errors import DeliveryError
from pacs_node.loopback import HOST, free_port
from pacs_node.sender import send_files
from pacs_node.status import node_status
from tests.helpers import REPOSITORY, system_tool, wait_for
from tests.node import ledger, peers
from tests.node.site import CHEAP_RULE, Site, new_site, stop

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the node is made for Linux")


def logged(site, text):
    return wait_for(lambda: text in site.log.read_text())


def reconstructing_process(node):
    return next(one for one in psutil.Process(node.pid).children() if "reconstruct" in one.cmdline()).children()[0]


@pytest.mark.parametrize(("several_hosts", "seed"), [(False, 1), (True, 2)])
def test_every_acknowledged_exam_arrives_once_despite_kills(tmp_path, small_files, several_hosts, seed):
    result = kills.run(tmp_path, small_files, 3, seed, several_hosts)
    assert (result["faults"], sum(result["kills"].values())) == ([], 3)


def test_a_full_disk_and_a_pacs_that_dies_mid_series_cost_nothing(site, small_files, tmp_path):
    exam, pacs, taken = ledger.prepare(small_files, tmp_path, 0), tmp_path / "pacs", []

    def die_at_the_tenth(event):
        if len(taken) == 9:
            event.assoc.dul.socket.close()
        else:
            taken.append(event.request.AffectedSOPInstanceUID)
        return 0

    site.configure(rules=[CHEAP_RULE])
    with site.serving():
        send_files(exam.paths[:20], "SCANNER", site.address)
        site.configure(retention={"reserve_gb": 10**9})
        logged(site, "images are refused")
        with pytest.raises(DeliveryError, match="0xA700"):
            send_files(exam.paths, "SCANNER", site.address)
        assert "The disk is full, so images are refused." in node_status(site.node).problems
        site.let_time_pass()  # the half that came must not be run as an exam
        wait_for(lambda: any(process.role == "reconstruct" for process in node_status(site.node).processes))
        assert [job.state for job in site.jobs()] == ["receiving"]
        site.configure(retention={"reserve_gb": 0})
        ledger.send_until_acknowledged(site, exam)

        dying = AE("PACS")
        dying.supported_contexts = AllStoragePresentationContexts
        dying.start_server((HOST, site.pacs_port), block=False, evt_handlers=[(evt.EVT_C_STORE, die_at_the_tenth)])
        logged(site, "broke off during the transfer")
        dying.shutdown()
        with peers.storescp(pacs, site.pacs_port):
            site.wait_until("delivered")
    assert ledger.faults(site, [exam], pacs) == []
    assert len(taken) == 9
    assert all(list(pacs.glob(f"*{uid}.dcm")) for uid in taken)


def test_a_reconstruction_that_overruns_costs_one_attempt(site, small_files):
    site.configure(rules=[CHEAP_RULE | {"quiet_seconds": 1}], work={"time_limit_seconds": 2, "attempts": 1})
    with site.serving() as node:
        assert peers.storescu(site.address.port, small_files)
        site.wait_until("reconstructing")
        reconstructing_process(node).suspend()
        job = site.wait_until("failed")
    assert all(json.loads(line)["message"] for line in site.log.read_text().splitlines())
    assert (job.attempts, "ran out of time" in job.reason, [bool(one.notice) for one in job.deliveries]) == (
        1,
        True,
        [True],
    )


def test_a_frozen_worker_loses_its_job_to_another_host_and_does_no_harm_when_it_wakes(tmp_path, small_files):
    exam, settings = ledger.prepare(small_files, tmp_path, 0), {"rules": [CHEAP_RULE], "work": {"lease_seconds": 4}}
    with ExitStack() as stack:
        site = stack.enter_context(new_site(tmp_path, several_hosts=True, **settings))
        stack.enter_context(peers.storescp(tmp_path / "pacs", site.pacs_port))
        node = stack.enter_context(site.serving())
        ledger.send_until_acknowledged(site, exam)
        wait_for(lambda: list(site.folder.results.glob("*")))
        frozen = reconstructing_process(node)
        frozen.suspend()
        stack.callback(stop, site.start("worker"))
        job = site.wait_until("delivered")
        frozen.resume()
        wait_for(lambda: "lost its lease" in site.log.read_text() or "Attempt 1 stopped" in site.log.read_text())
        assert (job.attempts, job.holder.endswith("-worker/reconstruct")) == (2, True)
        assert ledger.faults(site, [exam], tmp_path / "pacs") == []


def test_several_hosts_outlast_restarts_of_redis_and_postgresql(tmp_path, small_files):
    exams, port = [ledger.prepare(small_files, tmp_path, number) for number in range(2)], free_port()
    with ExitStack() as stack, ExitStack() as servers:
        database = stack.enter_context(peers.postgres())

        servers.enter_context(database.running())
        servers.enter_context(peers.redis(port, tmp_path))
        shared = {"database": database.url, "broker": f"redis://{HOST}:{port}/0", "work": {"queues": []}}
        site = stack.enter_context(closing(Site(tmp_path, rules=[CHEAP_RULE | {"queue": "gpu"}], **shared)))
        stack.enter_context(peers.storescp(tmp_path / "pacs", site.pacs_port))
        stack.enter_context(site.serving())
        ledger.send_until_acknowledged(site, exams[0])
        with redis.Redis(HOST, port) as client:
            messages = wait_for(lambda: client.lrange("fetal-svr.reconstruct.gpu", 0, -1))
        assert "No worker is ready for the queue gpu." in node_status(site.node).problems
        stack.callback(stop, site.start("worker", "--queue", "gpu", "--device", "cpu"))
        site.wait_until("delivered")

        servers.close()
        assert peers.storescu(site.address.port, exams[1].paths)
        servers.enter_context(database.running())
        logged(site, "The broker does not answer")
        servers.enter_context(peers.redis(port, tmp_path))
        site.wait_until("delivered")
        assert ledger.faults(site, exams, tmp_path / "pacs") == []
        assert ledger.leaks(site.log.read_bytes(), *messages) == []
        assert site.log.read_text().count("The networks are loaded") == 1


def test_the_units_pass_systemd_analyze(tmp_path):
    units = sorted((REPOSITORY / "systemd").glob("*.service"))
    for unit in units:
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/fetal-svr/bin/fetal-svr", sys.executable))
    command = [system_tool("systemd-analyze"), "verify", *(tmp_path / unit.name for unit in units)]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (len(units), run.returncode, [line for line in run.stderr.splitlines() if "fetal-svr" in line]) == (2, 0, [])
