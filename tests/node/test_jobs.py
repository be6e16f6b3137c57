import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text, update

from pacs_node.config import Rule
from pacs_node.store import deliveries, jobs, leases
from pacs_node.store.database import open_database
from pacs_node.store.tables import Base, Delivery, Job
from reconstruction.errors import InputError
from reconstruction.result import Verdict

RULES = [Rule(name=name, quiet_seconds=300, send_to=["pacs"]) for name in ("first", "second")]
PASS, REVIEW = Verdict("pass", (), {}), Verdict("review", ("Motion.",), {})


def arrive(site, digest, rules=("first",), usable=True):
    jobs.record_arrival(site.database, jobs.Arrival("exam", digest, rules, usable), RULES)


def let_time_pass(site):
    with site.database.begin() as session:
        for table in (Job, Delivery):
            session.execute(update(table).where(table.due_at.is_not(None)).values(due_at=0))


def started(site):
    arrive(site, "a")
    let_time_pass(site)
    return jobs.claim(site.database)


def test_the_migrations_build_the_schema_that_the_code_uses(site):
    with site.database.begin() as session:
        assert compare_metadata(MigrationContext.configure(session.connection()), Base.metadata) == []


def test_a_job_table_from_a_newer_version_is_refused(site):
    with site.database.begin() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer fetal-svr"):
        open_database(site.folder.job_table)


def test_a_job_waits_for_its_quiet_timer_which_each_image_restarts(site):
    arrive(site, "a")
    let_time_pass(site)
    arrive(site, "b")
    assert jobs.claim(site.database) is None
    let_time_pass(site)
    assert sorted(jobs.digests(site.database, jobs.claim(site.database))) == ["a", "b"]
    assert jobs.claim(site.database) is None


@pytest.mark.parametrize("order", [("first", "second"), ("second", "first")])
def test_the_earliest_matching_rule_wins_whichever_image_came_first(site, order):
    for name in order:
        arrive(site, name, rules=[name])
    assert site.jobs()[0].rule == "first"


def test_neither_a_resent_instance_nor_a_late_report_starts_a_second_job(site):
    started(site)
    arrive(site, "a")
    arrive(site, "report", usable=False)
    assert [job.state for job in site.jobs()] == ["reconstructing"]


def test_a_late_stack_makes_a_new_version_with_all_the_images(site):
    first = started(site)
    arrive(site, "b")
    second = site.jobs()[0]
    assert (second.version, sorted(jobs.digests(site.database, second))) == (2, ["a", "b"])
    assert jobs.digests(site.database, first) == ["a"]


def test_a_worker_that_lost_its_lease_cannot_record_a_result(site):
    stale = started(site)
    let_time_pass(site)
    fresh = jobs.claim(site.database)
    jobs.record_result(site.database, stale, "stale", PASS, ["pacs"])
    jobs.record_result(site.database, fresh, "fresh", PASS, ["pacs"])
    jobs.record_result(site.database, fresh, "again", PASS, ["pacs"])
    assert [(job.result, len(job.deliveries)) for job in site.jobs()] == [("fresh", 1)]


def test_a_job_that_keeps_killing_its_worker_fails_and_can_be_retried(site):
    job = started(site)
    for _ in range(jobs.MOST_ATTEMPTS):
        let_time_pass(site)
        job = jobs.claim(site.database)
    assert job is None
    assert (site.jobs()[0].state, "worker died" in site.jobs()[0].reason) == ("failed", True)
    jobs.retry(site.database, site.jobs()[0].id)
    assert jobs.claim(site.database).attempts == 1


def test_an_orderly_stop_costs_no_attempt(site):
    started(site)
    leases.end_all(site.database, refund=True)
    assert jobs.claim(site.database).attempts == 1


def test_a_doubtful_volume_is_not_sent_until_it_is_released(site):
    job = started(site)
    jobs.record_result(site.database, job, "result", REVIEW, ["pacs"])
    let_time_pass(site)
    assert deliveries.claim(site.database) is None
    jobs.release(site.database, job.id)
    assert deliveries.claim(site.database).destination == "pacs"
    with pytest.raises(InputError, match="is sending, not held"):
        jobs.release(site.database, job.id)


def test_a_job_is_delivered_only_once_every_destination_has_it(site):
    jobs.record_result(site.database, started(site), "result", PASS, ["pacs", "archive"])
    deliveries.record_success(site.database, deliveries.claim(site.database))
    for _ in range(20):
        deliveries.record_failure(site.database, deliveries.claim(site.database), "down")
        assert deliveries.claim(site.database) is None
        let_time_pass(site)
    assert site.jobs()[0].state == "sending"
    deliveries.record_success(site.database, deliveries.claim(site.database))
    assert site.jobs()[0].state == "delivered"
