import io
import re

import pytest

from pacs_node.cli import main
from pacs_node.console import sessions, throttle, users
from pacs_node.console.access import SESSION_COOKIE
from pacs_node.console.app import MOST_BODY_BYTES, ROUTES
from reconstruction import RESEARCH_USE
from tests.console.site import PASSWORD, Client, Page

OPEN = ("/healthz", "/metrics", "/login")
GUARDED = [(method, re.sub(r"\{.*?\}", "1", path)) for method, path, _, _ in ROUTES if path not in OPEN]


def test_every_route_refuses_a_stranger(site, stranger):
    site.add_job(patient_name="Zzyzx")
    stranger.cookies.set(SESSION_COOKIE, "made-up")
    assert len(GUARDED) > 20
    for method, path in GUARDED:
        answer = stranger.request(method, path)
        assert answer.url.path == "/login" if method == "GET" else answer.status_code == 401, path
        assert "Zzyzx" not in answer.text
        assert stranger.request(method, path, headers={"X-Live": "1"}).status_code == 401, path


def test_a_reader_cannot_change_rules_or_destinations(site, reader, administrator):
    before, form = site.path.read_text(), Page(administrator.get("/rules/edit").text).forms["/rules/edit"][0]
    del form["csrf"]
    changes = [path for method, path in GUARDED if method == "POST" and path.startswith(("/rules", "/destinations"))]
    assert len(changes) == 6
    for path in changes:
        answer = reader.press(path, **form | {"name": "mine", "send_to": "pacs", "action": "save"})
        assert (answer.status_code, "Only an administrator" in answer.text) == (403, True), path
    assert [reader.get(path).status_code for path in ("/rules/edit", "/destinations/edit", "/audit")] == [403] * 3
    assert "fetal-brain" in reader.get("/rules").text
    assert site.path.read_text() == before


def test_no_form_is_taken_without_its_sessions_token(reader, administrator, stranger):
    another = Page(reader.get("/").text).forms["/logout"][0]
    for path in (path for method, path in GUARDED if method == "POST"):
        for form in ({}, another, {"csrf": "é"}):
            assert administrator.post(path, data=form).status_code == 403, path
    assert stranger.post("/login", data={"name": "reader", "password": PASSWORD, "csrf": ""}).status_code == 403


def test_guessing_is_cut_off_and_recorded(site, stranger):
    codes = [stranger.log_in("reader", "wrong").status_code for _ in range(throttle.MOST_PER_NAME)]
    assert codes == [401] * throttle.MOST_PER_NAME
    assert stranger.log_in("reader").status_code == 429
    assert stranger.log_in("typed in the wrong box").status_code == 401
    assert set(site.events()) == {("reader", "login failed"), ("unknown", "login failed")}
    assert stranger.log_in("administrator").url.path == "/"


def test_the_limits_on_guessing_cover_many_names_and_pass_with_time():
    now = 0
    limits = throttle.Throttle(lambda: now)
    assert not any(limits.wait_s(f"name {number}", "here") for number in range(throttle.MOST_PER_ADDRESS))
    assert limits.wait_s("another", "here") == throttle.WINDOW_S
    assert limits.wait_s("another", "elsewhere") == 0
    now += throttle.WINDOW_S
    assert limits.wait_s("another", "here") == 0


def test_a_page_that_only_refreshes_itself_does_not_keep_its_session():
    now = 0
    known = sessions.Sessions(lambda: now)
    used, left = known.start("reader", "").token, known.start("reader", "").token
    now += sessions.IDLE_S - 1
    assert known.find(used, renew=True)
    assert known.find(left, renew=False)
    now += 2
    assert known.find(left, renew=True) is None
    while known.find(used, renew=True):
        now += 60
    assert sessions.LONGEST_S <= now < sessions.LONGEST_S + 60


def test_logging_out_ends_the_session_even_for_a_copied_cookie(site, reader):
    with Client(site.url, cookies=dict(reader.cookies)) as copy:
        assert copy.get("/").url.path == "/"
        reader.press("/logout")
        assert copy.get("/").url.path == "/login"


@pytest.mark.parametrize(("onward", "path"), [("/rules", "/rules"), ("//127.0.0.1:1/x", "/"), ("/\\x", "/")])
def test_login_leads_only_to_the_consoles_own_pages(stranger, onward, path):
    stranger.follow_redirects = False
    answer = stranger.log_in("reader", next=onward)
    assert answer.headers["location"] == path
    assert "HttpOnly" in answer.headers["set-cookie"]


def test_users_are_made_changed_and_removed_by_the_command(site, stranger, monkeypatch, capsys):
    def user(*words, password=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(password + "\n"))
        return main(["user", *words, "--config", str(site.path)])

    assert [user("add", "new", password="short"), user("add", "a b", password=PASSWORD), user("add")] == [2] * 3
    assert [user("add", "reader", password=PASSWORD), user("remove", "new")] == [2] * 2
    assert user("add", "new", password=PASSWORD) == user("list") == 0
    assert re.search(r"^new +reader$", capsys.readouterr().out, re.MULTILINE)
    assert users.named(site.node.database, "new").password_hash.startswith("$argon2id$")
    assert stranger.log_in("new").url.path == "/"
    assert user("password", "new", password=PASSWORD * 2) == 0
    assert stranger.get("/").url.path == "/login"
    assert stranger.log_in("new", PASSWORD * 2).url.path == "/"
    assert [user("remove", name) for name in ("new", "reader", "administrator")] == [0] * 3
    assert "There is no user yet" in stranger.get("/").text


def test_a_user_changes_their_own_password_only_with_the_present_one(reader):
    new = {"new": PASSWORD * 2, "again": PASSWORD * 2}
    assert reader.press("/account", password="wrong", **new).status_code == 400
    assert reader.press("/account", password=PASSWORD, **new).url.path == "/login"
    assert reader.log_in("reader", PASSWORD * 2).url.path == "/"


def test_an_oversized_form_is_refused(stranger):
    assert stranger.post("/login", data={"name": "x" * MOST_BODY_BYTES}).status_code == 413


def test_every_page_carries_the_notice_and_may_load_only_from_the_node(site, administrator):
    pages = ["/", f"/exams/{site.add_job()}", "/rules", "/rules/edit", "/destinations", "/destinations/edit?kind=dicom"]
    missing = ["/nowhere", "/exams/99", "/exams/" + "9" * 5000, "/?page=0", "/rules/edit?name=none"]
    for path in [*pages, "/status", "/audit", "/account", "/login", *missing]:
        answer = administrator.get(path)
        assert answer.status_code == (404 if path in missing else 200), path
        assert RESEARCH_USE in answer.text
        assert answer.headers["content-security-policy"].startswith("default-src 'self';")
        assert answer.headers["cache-control"] == "no-store"
