"""Logging in and out, and changing one's own password."""

from __future__ import annotations

import math
import re

from starlette.responses import RedirectResponse, Response

from pacs_node.console import users
from pacs_node.console.access import SESSION_COOKIE, same_token, set_cookie
from pacs_node.console.sessions import new_token
from pacs_node.console.visit import Call, Visit
from pacs_node.store import audit
from pacs_node.store.tables import User
from reconstruction.errors import InputError

FORM_COOKIE = "fetal_svr_login"
"""There is no session yet to hold the login form's CSRF token."""
OWN_PATH = re.compile(r"(/[a-z0-9]+)+")


class RefusedError(InputError):
    def __init__(self, text: str, status: int) -> None:
        super().__init__(text)
        self.status = status


def show(call: Call, problem: str = "", status: int = 200) -> Response:
    token = call.request.cookies.get(FORM_COOKIE, "")
    token = token if re.fullmatch(r"[\w-]{43}", token, re.ASCII) else new_token()
    page = call.page(
        "login.html",
        status,
        token=token,
        problem=problem,
        next=call.field("next") or call.query("next"),
        nobody=not users.everyone(call.node.database),
    )
    return set_cookie(call, page, FORM_COOKIE, token)


def log_in(call: Call) -> Response:
    if not same_token(call.field("csrf"), call.request.cookies.get(FORM_COOKIE, "")):
        return show(call, "The login form had expired, or cookies are blocked. Try again.", 403)
    try:
        user = _proven(call, call.field("name").strip()[: users.LONGEST_NAME + 1])
    except RefusedError as error:
        return show(call, str(error), error.status)
    audit.record(call.node.database, user.name, "logged in", detail=f"from {call.address}")
    session = call.console.sessions.start(user.name, user.password_hash)
    onward = call.field("next") if OWN_PATH.fullmatch(call.field("next")) else "/"
    return set_cookie(call, RedirectResponse(onward, 303), SESSION_COOKIE, session.token)


def log_out(visit: Visit) -> Response:
    visit.console.sessions.end(visit.session)
    visit.audit("logged out")
    return RedirectResponse("/login", 303)


def still_in(visit: Visit) -> Response:
    return Response(status_code=204)


def account(visit: Visit, problem: str = "", status: int = 200) -> Response:
    return visit.page("account.html", status, problem=problem, shortest=users.SHORTEST_PASSWORD)


def change_password(visit: Visit) -> Response:
    if visit.field("new") != visit.field("again"):
        return account(visit, "The two new passwords differ, so nothing was changed.", 400)
    try:
        name = _proven(visit, visit.user.name).name
        users.set_password(visit.node.database, name, name, visit.field("new"))
    except InputError as error:
        return account(visit, str(error), 400)
    return RedirectResponse("/login", 303)


def _proven(call: Call, name: str) -> User:
    if wait_s := call.console.throttle.wait_s(name, call.address):
        raise RefusedError(f"Too many wrong passwords. Try again in {math.ceil(wait_s / 60)} min.", 429)
    user = users.named(call.node.database, name)
    if not users.knows_password(user, call.field("password")) or user is None:
        # An unknown name is not recorded: it may be a password typed in the wrong box.
        audit.record(
            call.node.database, user.name if user else "unknown", "login failed", detail=f"from {call.address}"
        )
        raise RefusedError("The user name or the password is wrong.", 401)
    call.console.throttle.succeeded(name, call.address)
    return user
