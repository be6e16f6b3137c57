"""The worklist and an exam's buttons, with no node behind them."""

import logging
import re

import pytest
from prometheus_client.parser import text_string_to_metric_families

from pacs_node.store.tables import Delivery
from tests.console.site import Page

MARKUP = "<marquee>'\"{{7*7}}</marquee>"


def listed(answer):
    return [int(number) for number in re.findall(r'id="job-(\d+)"', answer.text)]


def test_the_worklist_pages_filters_and_searches_with_no_name_in_any_url_or_log(site, reader, caplog):
    caplog.set_level(logging.DEBUG)
    assert "No exam has arrived yet" in reader.get("/").text
    wanted = site.add_job(state="held", patient_name="Zzyzx^Zoë", patient_id="PRIVATE-4711")
    others = [site.add_job(patient_name="PHANTOM") for _ in range(50)]
    assert listed(reader.get("/")) == others[::-1]
    assert listed(reader.get("/?page=2")) == listed(reader.get("/?show=held")) == [wanted]
    found = reader.press("/search", text="zzyzx 4711")
    assert listed(found) == listed(reader.get(found.url)) == [wanted]
    assert "Zzyzx, Zoë" in found.text
    assert "zzyzx" not in (str(found.url) + caplog.text + str(re.findall(r'href=".*?"', found.text))).lower()
    assert [listed(reader.press("/search", text=text)) for text in ("%", "' OR 1=1 --")] == [[], []]
    assert reader.press("/search", text="x" * 101).status_code == 400


def test_markup_in_a_header_shows_as_text(site, reader):
    columns = ("patient_name", "patient_id", "accession", "study_description", "caller", "reason")
    job = site.add_job(state="set_aside", **dict.fromkeys(columns, MARKUP))
    for answer in (reader.get("/"), reader.get(f"/exams/{job}"), reader.press("/search", text=MARKUP)):
        assert Page(answer.text).text.count(MARKUP) == len(columns)
        assert "marquee" not in Page(answer.text).tags


@pytest.mark.parametrize(
    ("state", "action", "then"),
    [("held", "release", "sending"), ("held", "reject", "rejected"), ("failed", "retry", "queued")],
)
def test_a_button_acts_once_and_is_audited(site, reader, state, action, then):
    job = site.add_job(state=state, rule="fetal-brain", result="1-a", send_to=["pacs"])
    assert f'id="{action}"' in reader.get(f"/exams/{job}").text
    assert 'id="message" class="notice good"' in reader.press(f"/exams/{job}", action=action).text
    again = reader.press(f"/exams/{job}", action=action)
    assert 'id="message" class="notice bad"' in again.text
    assert f'id="{action}"' not in again.text
    assert site.job(job).state == then
    assert [user for user, _ in site.events(job)] == ["reader"] * 2  # viewed, and acted


def test_a_failing_delivery_shows_its_error_and_can_be_resent(site, reader):
    delivery = Delivery(destination="pacs", state="pending", attempts=4, reason="PACS does not answer.", due_at=4e9)
    job = site.add_job(state="sending", result="1-a", send_to=["pacs"], deliveries=[delivery])
    assert "PACS does not answer." in reader.get("/").text
    page = reader.get(f"/exams/{job}")
    assert "PACS does not answer." in page.text
    reader.submit(page, f"/exams/{job}", -1)
    assert site.job(job).deliveries[0].due_at < 4e9


def test_asking_as_a_refresh_does_not_hide_a_viewing(site, reader):
    job = site.add_job()
    reader.get(f"/exams/{job}", headers={"X-Live": "1"})
    assert site.events(job) == [("reader", "viewed")]


def test_monitors_need_no_login_and_learn_nothing_of_a_patient(site, stranger):
    site.add_job(state="held", patient_name="Zzyzx", patient_id="PRIVATE-4711")
    health, metrics = stranger.get("/healthz"), stranger.get("/metrics")
    assert (health.status_code, health.json()["healthy"]) == (503, False)  # no listener and no worker
    samples = [sample for family in text_string_to_metric_families(metrics.text) for sample in family.samples]
    assert [sample.value for sample in samples if sample.labels == {"state": "held"}] == [1]
    assert not re.search("Zzyzx|4711", health.text + metrics.text)


def test_a_damaged_result_gives_an_error_page_and_a_log_without_its_content(site, reader, caplog):
    job = site.add_job(result="1-a")
    site.node.folder.result("1-a").mkdir(parents=True)
    (site.node.folder.result("1-a") / "report.json").write_text("Zzyzx")
    assert reader.get(f"/exams/{job}").status_code == 500
    assert "JSONDecodeError" in caplog.text
    assert "Zzyzx" not in caplog.text
