"""Rules and destinations, edited through their forms."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from pynetdicom import AE, VerificationPresentationContexts

from pacs_node.config import Destination, FolderDestination, Rule, WebDestination
from pacs_node.console.forms.fields import all_fields
from pacs_node.console.forms.layouts import DESTINATION_LAYOUTS, rule_layout
from pacs_node.loopback import HOST
from pacs_node.store.tables import Delivery
from tests.console.site import Page

RULE, DESTINATION = "/rules/edit", "/destinations/edit"


def save(client, page, **fields):
    return client.submit(page, page.url.path, action="save", **fields)


@pytest.fixture
def form(administrator):
    return administrator.get(RULE, params={"name": "fetal-brain"})


def test_the_form_has_a_field_for_every_setting_of_a_rule(site):
    names = {field.name for field in all_fields(rule_layout(site.config))}
    for name, value in site.config.rules[0].model_dump().items():
        assert {f"{name}.{inner}" for inner in value} <= names if isinstance(value, dict) else name in names


@pytest.mark.parametrize("model", [Destination, WebDestination, FolderDestination])
def test_the_form_has_a_field_for_every_setting_of_a_destination(model):
    assert {field.place[0] for field in all_fields(DESTINATION_LAYOUTS[model.kind])} == set(model.model_fields)


def test_only_what_was_edited_changes_in_the_file(site, administrator, form):
    site.path.chmod(0o640)
    before = site.path.read_text()
    assert save(administrator, form, quiet_seconds="120").url.path == "/rules"
    assert site.path.read_text() == before.replace("quiet_seconds: 300", "quiet_seconds: 120")
    assert site.path.stat().st_mode & 0o777 == 0o640
    assert ("administrator", "rule changed") in site.events()


def test_a_new_rule_holds_what_was_typed_as_text(site, administrator):
    before, name = site.path.read_text(), "<b>a: [b] # & '\"</b>"
    patterns = {
        "match.attributes": "StudyDescription: *fetal*\r\nStudyDescription: !x: y\r\nModality: NO\n(0019,a:b,0A): c"
    }
    answer = save(administrator, administrator.get(RULE), name=name, send_to="pacs", position="first", **patterns)
    attributes = {"StudyDescription": ["*fetal*", "!x: y"], "Modality": "NO", "(0019,a:b,0A)": "c"}
    assert site.config.rules[0] == Rule(name=name, send_to=["pacs"], match={"attributes": attributes})
    assert name in Page(answer.text).text
    assert "b" not in Page(answer.text).tags
    assert set(before.splitlines()) < set(site.path.read_text().splitlines())


@pytest.mark.parametrize(
    ("name", "typed"),
    [("quiet_seconds", "soon"), ("match.attributes", "Nonsense: x"), ("match.unless", "no colon"), ("name", "")],
)
def test_a_wrong_value_is_marked_and_kept_and_nothing_is_saved(site, administrator, form, name, typed):
    before, answer = site.path.read_text(), save(administrator, form, priority="7", **{name: typed})
    assert answer.status_code == 422
    assert f'id="{name}-help" class="wrong"' in answer.text
    assert Page(answer.text).forms[RULE][0].items() >= {name: typed, "priority": "7"}.items()
    assert site.path.read_text() == before


def test_two_people_editing_one_rule_lose_nothing(site, administrator, form):
    site.path.write_text(site.path.read_text() + "# Added by hand meanwhile.\n")
    save(administrator, form, priority="5", quiet_seconds="60")
    clash = save(administrator, form, deadline_seconds="900", quiet_seconds="90")
    assert "Someone else has just set this to “60”" in clash.text
    assert site.config.rules[0].quiet_seconds == 60
    save(administrator, clash)
    rule = site.config.rules[0]
    assert (rule.priority, rule.deadline_seconds, rule.quiet_seconds) == (5, 900, 90)
    assert site.path.read_text().endswith("# Added by hand meanwhile.\n")


def test_rules_added_at_the_same_moment_all_arrive(site, administrator):
    page, names = administrator.get(RULE), {f"rule-{number}" for number in range(8)}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: save(administrator, page, name=name, send_to="pacs"), names))
    assert {rule.name for rule in site.config.rules} == names | {"fetal-brain"}


def test_the_draft_of_a_rule_that_was_renamed_meanwhile_is_kept(site, administrator, form):
    save(administrator, form, name="renamed")
    warned = save(administrator, form, priority="3")
    assert "renamed or removed" in warned.text
    save(administrator, warned)
    assert [(rule.name, rule.priority) for rule in site.config.rules] == [("renamed", 0), ("fetal-brain", 3)]
    assert site.config.rules[1].match == site.config.rules[0].match


def test_rules_move_and_go_unless_they_changed_since_they_were_seen(site, administrator, form):
    assert "needs one rule" in administrator.submit(administrator.get("/rules"), "/rules/remove").text
    listed = save(administrator, administrator.get(RULE), name="second", send_to="pacs")
    moved = administrator.submit(listed, "/rules/move")
    assert "Nothing was moved" in administrator.submit(listed, "/rules/move").text
    assert [rule.name for rule in site.config.rules] == ["second", "fetal-brain"]
    changed = save(administrator, form, priority="1")
    assert "Nothing was removed" in administrator.submit(moved, "/rules/remove", 1).text
    administrator.submit(changed, "/rules/remove", 1)
    assert [rule.name for rule in site.config.rules] == ["second"]


def test_a_file_broken_by_hand_is_reported_and_not_overwritten(site, administrator, form):
    site.path.write_text(broken := site.path.read_text().replace("quiet_seconds", "quiet_secs"))
    assert re.search(r"line 15.*quiet_secs.*fetal-brain", administrator.get("/rules").text, re.DOTALL)
    answer = save(administrator, form, priority="1")
    assert (answer.status_code, Page(answer.text).forms[RULE][0]["priority"]) == (422, "1")
    assert site.path.read_text() == broken


def test_a_destination_is_echoed_before_and_after_it_is_saved(site, administrator):
    def tone(answer):
        return re.search(r'id="message" class="notice (\w+)"', answer.text)[1]

    page = administrator.get(DESTINATION, params={"kind": "dicom"})
    peer = AE("PACS")
    peer.supported_contexts = VerificationPresentationContexts
    server = peer.start_server((HOST, 0), block=False)
    pacs = Destination(ae_title="PACS", host=HOST, port=server.server_address[1])
    try:
        fields = {"name": "second", "ae_title": pacs.ae_title, "host": pacs.host, "port": pacs.port}
        tried = administrator.submit(page, DESTINATION, action="try", **fields)
        assert (tone(tried), list(site.config.destinations)) == ("good", ["pacs"])
        listed = save(administrator, tried)
        assert site.config.destinations["second"] == pacs
        assert tone(administrator.submit(listed, "/destinations/echo", 1)) == "good"
        peer.require_calling_aet = ["ANOTHER"]
        assert tone(administrator.submit(listed, "/destinations/echo", 1)) == "bad"
    finally:
        peer.shutdown()
    assert "no other destination has" in save(administrator, tried).text


@pytest.mark.parametrize(
    ("kind", "name", "value"), [("folder", "folder", "out"), ("dicomweb", "url", "http://127.0.0.1:1/w")]
)
def test_a_destination_goes_only_once_nothing_needs_it(site, administrator, kind, name, value):
    listed = save(administrator, administrator.get(DESTINATION, params={"kind": kind}), name="other", **{name: value})
    assert site.config.destinations["other"].kind == kind
    assert "out of these rules first: fetal-brain" in administrator.submit(listed, "/destinations/remove", 0).text
    sending = {"state": "sending", "deliveries": [Delivery(destination="other")]}
    for columns in (sending, {"state": "held", "send_to": ["other"]}):
        job = site.add_job(**columns)
        assert "still waiting" in administrator.submit(listed, "/destinations/remove", 1).text
        administrator.press(f"/exams/{job}", action="reject")
    administrator.submit(listed, "/destinations/remove", 1)
    assert list(site.config.destinations) == ["pacs"]


def test_emptying_the_tls_fields_turns_tls_off(site, administrator):
    (site.path.parent / "ca.pem").touch()
    for authority in ("ca.pem", ""):
        save(administrator, administrator.get(DESTINATION, params={"name": "pacs"}), **{"tls.authority": authority})
        assert bool(site.config.destinations["pacs"].tls) == bool(authority)
