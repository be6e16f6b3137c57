"""The gate that every request passes: who is asking, whether they may, and what they are told if not."""

from __future__ import annotations

import logging
import secrets
from collections.abc import Callable
from enum import Enum
from typing import Any
from urllib.parse import urlencode

from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

from pacs_node.console import users
from pacs_node.console.visit import Call, Console, Visit
from pacs_node.logs import describe
from reconstruction.errors import InputError

log = logging.getLogger(__name__)

SESSION_COOKIE = "fetal_svr_session"
PROBLEMS = {
    400: ("That cannot be done", ""),
    401: ("Not logged in", "Your session has ended. Log in again."),
    403: ("Not allowed", ""),
    404: ("Not found", "There is no such page."),
    500: ("Something went wrong", "The console could not finish this request. The node's log names the cause."),
}
"""A heading, and what to say where the error says nothing more."""

Handler = Callable[[Any], Response]


class Who(Enum):
    ANYBODY = "anybody"
    READER = "reader"
    ADMINISTRATOR = "administrator"


def answer(console: Console, who: Who, handler: Handler, request: Request, form: FormData) -> Response:
    call = Call(request, form, console, console.editor.node())
    try:
        if who != Who.ANYBODY:
            if (visit := _recognised(call)) is None:
                return _to_login(call)
            call = visit
            _admit(visit, who)
        return handler(call)
    except HTTPException as error:
        return _problem(call, error.status_code, error.detail)
    except InputError as error:
        return _problem(call, 400, str(error))
    except Exception as error:  # the server's own report would quote its text, which may name a patient
        log.error("The console could not answer with %s: %s", handler.__name__, describe(error))
        return _problem(call, 500, "")


def same_token(given: str, expected: str) -> bool:
    return bool(expected) and secrets.compare_digest(given.encode(errors="replace"), expected.encode())


def set_cookie(call: Call, response: Response, name: str, value: str) -> Response:
    response.set_cookie(name, value, httponly=True, samesite="lax", secure=call.request.url.scheme == "https")
    return response


def _recognised(call: Call) -> Visit | None:
    """The user is looked up each time, so that a removal or a new password takes effect at once."""
    session = call.console.sessions.find(call.request.cookies.get(SESSION_COOKIE, ""), renew=not call.is_live)
    user = users.named(call.node.database, session.user) if session else None
    if session is None or user is None or user.password_hash != session.password_hash:
        return None
    return Visit(call.request, call.form, call.console, call.node, session, user)


def _admit(visit: Visit, who: Who) -> None:
    if who == Who.ADMINISTRATOR and not visit.is_administrator:
        raise HTTPException(403, "Only an administrator may do this.")
    if visit.request.method == "POST" and not same_token(visit.field("csrf"), visit.session.csrf):
        raise HTTPException(403, "This form is from an earlier session or another site. Open the page again.")


def _to_login(call: Call) -> Response:
    if call.request.method == "POST" or call.is_live or _wants_json(call):
        return _problem(call, 401, "")
    return RedirectResponse("/login?" + urlencode({"next": call.request.scope["path"]}), 303)


def _problem(call: Call, status: int, text: str) -> Response:
    heading, usual = PROBLEMS[status]
    text = usual if text in ("", HTTPException(status).detail) else text
    if _wants_json(call):
        return JSONResponse({"problem": text}, status)
    return call.page("problem.html", status, heading=heading, text=text, status=status)


def _wants_json(call: Call) -> bool:
    return call.request.headers.get("accept") == "application/json"
