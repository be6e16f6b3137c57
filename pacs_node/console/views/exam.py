"""The page of one exam, and its buttons."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from pacs_node import actions, dry_run, worklist
from pacs_node.console import motion
from pacs_node.console.visit import Visit
from pacs_node.console.voxels import LETTERS
from reconstruction.errors import InputError
from reconstruction.pictures.planes import PLANES
from reconstruction.report import ACCOUNT, REPORT

LONGEST_REASON = 200


def opened(visit: Visit) -> worklist.Detail:
    """A page that refreshes itself is no new viewing, but the first request of a session always is."""
    number, viewed = visit.number("job"), visit.session.viewed
    try:
        detail = worklist.detail(visit.node, None if visit.is_live and number in viewed else visit.user.name, number)
    except InputError as error:
        raise HTTPException(404, f"There is no job {number}.") from error
    viewed.add(number)
    return detail


def result_json(folder: Path | None, name: str) -> Any:
    """None before the job has run, and after retention has removed its files."""
    with suppress(FileNotFoundError):
        return json.loads((folder / name).read_bytes()) if folder else None
    return None


def show(visit: Visit) -> Response:
    detail = opened(visit)
    report, account = result_json(detail.result, REPORT), result_json(detail.result, ACCOUNT)
    routing = None
    if account is None and not visit.is_live:  # it reads files, so only when asked
        with suppress(InputError):
            routing = dry_run.on_job(visit.node, visit.node.config, detail.job)
    return visit.page(
        "exam.html",
        job=detail.job,
        detail=detail,
        report=report,
        account=account,
        routing=routing,
        stacks=[stack for series in account["series"] for stack in series["stacks"]] if account else [],
        used={stack["name"]: stack for stack in report["stacks"]} if report else {},
        allowed=actions.allowed(detail.job),
        planes=[(name, axis, LETTERS[axis]) for name, axis, _ in PLANES],
        plots=motion.motion_plots(report["slices"]) if report else [],
        frame=motion,
        longest_reason=LONGEST_REASON,
    )


def act(visit: Visit) -> Response:
    number, node, user = visit.number("job"), visit.node, visit.user.name
    rule, why = visit.field("rule") or None, " ".join(visit.field("why").split())
    stacks = [str(name) for name in visit.form.getlist("stack")]
    destination = visit.field("destination") or None
    buttons: dict[str, tuple[Callable[[], int | None], str]] = {
        "run_now": (lambda: actions.run_now(node, user, number), "The exam runs without waiting for more images."),
        "run_again": (
            lambda: actions.run_again(node, user, number, stacks or None, rule),
            "This new version is queued.",
        ),
        "release": (lambda: actions.release(node, user, number), "The volume is released, and is being sent."),
        "reject": (lambda: actions.reject(node, user, number, why), "The exam is rejected."),
        "resend": (lambda: actions.resend(node, user, number, destination), "It is being sent again."),
        "retry": (lambda: actions.retry(node, user, number, rule), "The job is queued again."),
    }
    if visit.field("action") not in buttons:
        raise HTTPException(404, "There is no such action.")
    action, done = buttons[visit.field("action")]
    try:
        if visit.field("choosing") and not stacks:
            raise InputError("Tick the stacks to use.")
        if len(why) > LONGEST_REASON:
            raise InputError(f"Give the reason in at most {LONGEST_REASON} characters.")
        return visit.go(f"/exams/{action() or number}", done)
    except InputError as error:
        return visit.go(f"/exams/{number}", str(error), "bad")
