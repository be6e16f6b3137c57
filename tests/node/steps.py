"""Takes jobs through the job table as the listener and the workers would."""

from pacs_node.store import arrivals, deliveries, jobs
from pacs_node.store.identify import Arrival
from pacs_node.store.leases import Holder

WORKER = Holder("worker", 300)


def arrive(site, image, exam="exam", study=None, **facts):
    facts = {"digest": image, "coding": "", "rules": ["fetal-brain"], "usable": True} | facts
    return arrivals.record_arrivals(site.database, site.config, [Arrival(exam, study or exam, image, **facts)])


def claim(site, queues=("default",)):
    """Once every timer has ended."""
    site.let_time_pass()
    arrivals.end_quiet_timers(site.database)
    return jobs.claim(site.database, site.config, WORKER, queues)


def finish(site, job, grade="pass", result="result"):
    outcome = jobs.Outcome(result, grade, () if grade == "pass" else ("Motion.",), 1.0)
    return jobs.record_result(site.database, site.config, job, site.config.rule_named(job.rule), outcome)


def reconstructed(site, image="a", grade="pass", **facts):
    arrive(site, image, **facts)
    job = claim(site)
    finish(site, job, grade)
    return job


def deliver_all(site):
    """What went out: "volume", or a notice's text."""
    sent = []
    while delivery := deliveries.claim(site.database, WORKER):
        deliveries.record_success(site.database, delivery)
        sent.append(" ".join(delivery.notice or ["volume"]))
    return sent


def states(site):
    return [job.state for job in reversed(site.jobs())]
