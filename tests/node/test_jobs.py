import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from pacs_node import actions, worklist
from pacs_node.node import open_node
from pacs_node.store import arrivals, deliveries, jobs, leases
from pacs_node.store.tables import Base
from reconstruction.errors import InputError
from tests.node.site import RULE, new_site
from tests.node.steps import WORKER, arrive, claim, deliver_all, finish, reconstructed, states


def digests(site, job):
    return [path.stem for path in worklist.source_paths(site.node, job)]


@pytest.mark.parametrize("several_hosts", [False, True])
def test_the_migrated_table_fits_the_code_and_gives_each_job_to_one_worker(tmp_path, several_hosts):
    with new_site(tmp_path, several_hosts) as site, ThreadPoolExecutor(4) as pool:
        with site.database.begin() as session:
            assert compare_metadata(MigrationContext.configure(session.connection()), Base.metadata) == []
        for number in range(20):
            arrive(site, str(number), exam=str(number), shown={"patient_name": f"Zoë_{number}%"})
        site.let_time_pass()
        arrivals.end_quiet_timers(site.database)
        hosts = [open_node(site.config).database for _ in range(4)]
        claimed = list(pool.map(lambda host: jobs.claim(host, site.config, WORKER, ["default"]), hosts * 6))
        for host in hosts:
            host.engine.dispose()
        assert sorted(job.id for job in claimed if job) == list(range(1, 21))
        assert [worklist.search(site.node, words).total for words in ("ZOË", "_7%", "zo_", "'; --\0")] == [20, 1, 0, 0]


def test_a_job_table_from_a_newer_version_is_refused(site):
    with site.database.begin() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer fetal-svr"):
        open_node(site.config)


def test_each_image_restarts_the_quiet_timer_but_never_past_the_deadline(site):
    site.configure(rules=[RULE | {"quiet_seconds": 300, "deadline_seconds": 1000}])
    for image, at, due_at in (("a", 0, 300), ("b", 200, 500), ("a", 400, 700), ("c", 900, 1000)):
        arrive(site, image, at=at)
        assert site.jobs()[0].due_at == due_at


def test_an_outage_restarts_the_timers_and_run_now_ends_them(site):
    site.configure(rules=[RULE | {"quiet_seconds": 3000}])
    arrive(site, "a", at=time.time() - 9000)
    arrivals.restart_quiet_timers(site.database, site.config)
    arrivals.end_quiet_timers(site.database)
    assert states(site) == ["receiving"]
    actions.run_now(site.node, "ann", 1)
    assert jobs.claim(site.database, site.config, WORKER, ["default"]).id == 1


@pytest.mark.parametrize("order", [("first", "second"), ("second", "first")])
def test_the_earliest_matching_rule_wins_whichever_image_came_first(site, order):
    site.configure(rules=[RULE | {"name": "first"}, RULE | {"name": "second"}])
    for name in order:
        arrive(site, name, rules=[name])
    assert site.jobs()[0].rule == "first"


def test_workers_take_their_own_queue_by_priority(site):
    rules = [RULE, RULE | {"name": "urgent", "priority": 5}, RULE | {"name": "gpu", "queue": "gpu", "priority": 9}]
    site.configure(rules=rules, work={"queues": ["default", "gpu"]})
    for rule in rules:
        arrive(site, rule["name"], exam=rule["name"], rules=[rule["name"]])
    assert (claim(site).rule, claim(site, ["gpu"]).rule) == ("urgent", "gpu")


def test_a_waiting_job_follows_its_rule_to_another_queue(site):
    arrive(site, "a")
    site.configure(rules=[RULE | {"queue": "gpu"}], work={"queues": ["gpu"]})
    jobs.follow_rules(site.database, site.config)
    assert claim(site, ["gpu"]).id == 1


def test_neither_a_resend_nor_a_compressed_copy_nor_a_late_report_starts_a_second_job(site):
    reconstructed(site)
    assert arrive(site, "a") == arrive(site, "a", digest="other bytes", coding="jpeg") == {("exam", "a")}
    arrive(site, "report", usable=False)
    assert states(site) == ["sending"]


def test_a_late_stack_joins_a_waiting_job_and_otherwise_makes_a_new_version(site):
    arrive(site, "a")
    actions.run_now(site.node, "ann", 1)
    arrive(site, "b")
    first = claim(site)
    arrive(site, "c")
    second = site.jobs()[0]
    assert (first.version, digests(site, first)) == (1, ["a", "b"])
    assert (second.version, digests(site, second)) == (2, ["a", "b", "c"])


def test_a_worker_that_lost_its_lease_cannot_record_a_result(site):
    arrive(site, "a")
    stale, fresh = claim(site), claim(site)
    assert [finish(site, job, result=name) for job, name in ((stale, "s"), (fresh, "f"), (fresh, "again"))] == [
        None,
        "sending",
        None,
    ]
    assert [(job.result, len(job.deliveries)) for job in site.jobs()] == [("f", 1)]


@pytest.mark.parametrize(("not_fetal", "notices"), [(False, 1), (True, 0)])
def test_a_job_that_keeps_killing_its_worker_fails_and_can_be_retried(site, not_fetal, notices):
    arrive(site, "a", not_fetal=not_fetal)
    assert [bool(claim(site)) for _ in range(6)] == [True] * 5 + [False]
    assert (states(site), "worker died" in site.jobs()[0].reason) == (["failed"], True)
    assert ["No fetal brain volume" in one for one in deliver_all(site)] == [True] * notices
    actions.retry(site.node, "ann", 1)
    assert claim(site).attempts == 1


def test_neither_an_orderly_stop_nor_a_full_disk_costs_an_attempt(site):
    arrive(site, "a")
    claim(site)
    leases.end_all(site.database, WORKER.name, refund=True)
    jobs.record_error(site.database, claim(site), "No space.", refund=True)
    assert claim(site).attempts == 1


def test_a_host_that_goes_down_costs_an_attempt_only_if_it_keeps_doing_so(site):
    arrive(site, "a")
    attempts = []
    while job := claim(site):
        attempts.append(job.attempts)
        jobs.forgive_interruption(site.database, WORKER.name)
    assert (attempts, states(site)) == ([1] * jobs.MOST_INTERRUPTIONS + [1, 2, 3, 4, 5], ["failed"])


def test_retries_never_end_and_a_job_is_delivered_only_once_every_destination_has_it(site):
    site.configure(destinations={"archive": site.pacs}, rules=[RULE | {"send_to": ["pacs", "archive"]}])
    reconstructed(site)
    deliveries.record_success(site.database, deliveries.claim(site.database, WORKER))
    for _ in range(100):
        deliveries.record_failure(site.database, deliveries.claim(site.database, WORKER), "down")
        assert site.jobs()[0].deliveries[1].due_at <= time.time() + deliveries.LONGEST_PAUSE_S
        site.let_time_pass()
    assert (states(site), deliver_all(site), states(site)) == (["sending"], ["volume"], ["delivered"])


def test_a_dead_destination_does_not_hold_up_the_others(site):
    site.configure(destinations={"archive": site.pacs}, rules=[RULE | {"send_to": ["pacs", "archive"]}])
    for exam in "abc":
        reconstructed(site, exam, exam=exam)
    deliveries.record_failure(site.database, deliveries.claim(site.database, WORKER), "down", unreachable=True)
    assert [deliveries.claim(site.database, WORKER).destination for _ in range(3)] == ["archive"] * 3
