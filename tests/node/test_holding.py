"""What is held, what PACS is told, and what a person may do."""

import pytest

from pacs_node import actions, worklist
from pacs_node.status import node_status
from pacs_node.store import audit, deliveries, jobs, retention
from reconstruction.errors import InputError
from tests.node.site import RULE
from tests.node.steps import WORKER, arrive, claim, deliver_all, finish, reconstructed, states


def test_a_doubtful_volume_sends_a_notice_and_waits_for_release(site):
    reconstructed(site, grade="review")
    (notice,) = deliver_all(site)
    assert ("held for review" in notice, "Motion." in notice, states(site)) == (True, True, ["held"])
    actions.release(site.node, "ann", 1)
    assert deliver_all(site) == ["volume"]
    with pytest.raises(InputError, match="is delivered, not held"):
        actions.release(site.node, "bob", 1)
    assert [event.user for event in audit.events(site.database, 1) if event.action == "release"] == ["ann"]


def test_a_notice_that_is_no_longer_true_is_not_sent(site):
    reconstructed(site, grade="review")
    actions.release(site.node, "ann", 1)
    assert deliver_all(site) == ["volume"]


def test_a_rule_can_hold_everything_and_say_nothing(site):
    site.configure(rules=[RULE | {"send_verdicts": [], "notices": False}])
    reconstructed(site)
    assert (deliver_all(site), states(site)) == ([], ["held"])


def test_a_later_version_that_does_not_pass_warns_of_the_one_that_was_sent(site):
    reconstructed(site)
    deliver_all(site)
    reconstructed(site, "late", "fail")
    arrive(site, "later")
    jobs.record_set_aside(site.database, site.config, claim(site), "No fetal brain.", None)
    assert ["Version 1 was sent earlier" in notice for notice in deliver_all(site)] == [True, True]


def test_a_later_version_that_passes_supersedes_a_held_one(site):
    reconstructed(site, grade="review")
    reconstructed(site, "late")
    assert states(site) == ["superseded", "sending"]


@pytest.mark.parametrize("again", [{"image": "a"}, {"image": "b", "study": "exam"}], ids=["images", "study"])
def test_the_same_exam_under_another_identity_is_held_and_pacs_is_warned(site, again):
    reconstructed(site)
    deliver_all(site)
    reconstructed(site, exam="another patient", **again)
    warning, held = deliver_all(site)
    assert ("may belong to another patient" in warning, "held for review" in held) == (True, True)
    assert (states(site), node_status(site.node).alerts) == (["delivered", "held"], 1)
    assert "resend" not in actions.allowed(site.jobs()[1])
    actions.release(site.node, "ann", 2)
    assert (deliver_all(site), node_status(site.node).alerts) == (["volume"], 0)


@pytest.mark.parametrize("stage", ["reconstructing", "sending"])
def test_a_change_of_identity_stops_a_volume_that_has_not_left(site, stage):
    arrive(site, "a")
    job = claim(site)
    if stage == "sending":
        finish(site, job)
    arrive(site, "a", exam="another patient")
    finish(site, job)
    assert "volume" not in deliver_all(site)
    assert states(site) == ["held", "receiving"]


def test_running_again_makes_a_version_of_the_chosen_stacks(site):
    reconstructed(site, grade="review")
    assert actions.run_again(site.node, "ann", 1, ["series-1", "series-2"]) == 2
    with pytest.raises(InputError, match="Version 2 of this exam is queued"):
        actions.run_again(site.node, "bob", 1)
    job = claim(site)
    assert (job.version, job.chosen) == (2, ["series-1", "series-2"])


def test_rejecting_ends_the_retries_and_resending_starts_them(site):
    reconstructed(site)
    deliveries.record_failure(site.database, deliveries.claim(site.database, WORKER), "down")
    actions.resend(site.node, "ann", 1)
    assert deliver_all(site) == ["volume"]
    actions.resend(site.node, "ann", 1, "pacs")
    actions.reject(site.node, "ann", 1, "wrong\nstudy")
    assert (deliver_all(site), states(site)) == ([], ["rejected"])
    assert audit.events(site.database)[0].detail == "wrong study"


def test_views_are_audited_once(site):
    arrive(site, "a", sender="SCANNER at 127.0.0.1")
    for user in ("ann", "ann", None):
        events = worklist.detail(site.node, user, 1).events
    assert [(event.user, event.action) for event in events] == [
        ("ann", "viewed"),
        ("SCANNER at 127.0.0.1", "sent images"),
    ]
    with pytest.raises(InputError, match="There is no job"):
        worklist.detail(site.node, "ann", 10**30)


def test_retention_removes_old_delivered_exams_and_nothing_undelivered(site):
    reconstructed(site, "a", exam="delivered")
    reconstructed(site, "b", exam="held", grade="review")
    reconstructed(site, "c", exam="has a newer version")
    deliver_all(site)
    reconstructed(site, "d", exam="sending")
    arrive(site, "e", exam="set aside")
    jobs.record_set_aside(site.database, site.config, claim(site), "No fetal brain.", None)
    arrive(site, "f", exam="has a newer version")
    for job in site.jobs():
        for folder in (site.folder.spool / job.exam, site.folder.result(f"{job.id}-attempt")):
            folder.mkdir(parents=True, exist_ok=True)
    assert retention.sweep(site.node) == 0
    site.configure(retention={"delivered_days": 0})
    assert retention.sweep(site.node) == 1
    assert sorted(path.name for path in site.folder.spool.iterdir()) == [
        "has a newer version",
        "held",
        "sending",
        "set aside",
    ]
    assert sorted(path.name[0] for path in site.folder.results.iterdir()) == list("23456")
    assert actions.allowed(site.jobs()[-1]) == set()

    arrive(site, "a", exam="delivered")
    assert (len(site.jobs()), actions.allowed(site.jobs()[-1])) == (6, {"run_again"})
