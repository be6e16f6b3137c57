"""The long lists: exams, and the audit trail."""

from __future__ import annotations

import math
from urllib.parse import urlencode

from starlette.responses import RedirectResponse, Response

from pacs_node import worklist
from pacs_node.console.visit import Visit
from pacs_node.status import node_status
from pacs_node.store import audit
from pacs_node.store.states import State
from reconstruction.errors import InputError

PAGE_ROWS = 50
LONGEST_SEARCH = 100
GROUPS = {
    "all": (),
    "held": (State.HELD,),
    "in_progress": (State.RECEIVING, State.QUEUED, State.RECONSTRUCTING, State.SENDING),
    "delivered": (State.DELIVERED,),
    "failed": (State.FAILED,),
    "set_aside": (State.SET_ASIDE,),
    "closed": (State.REJECTED, State.SUPERSEDED),
}


def show(visit: Visit) -> Response:
    key, group, page = visit.query("search"), _group(visit.query("show")), visit.number("page")
    text = visit.session.searches.get(key, "")
    found = worklist.search(visit.node, text, GROUPS[group], (page - 1) * PAGE_ROWS, PAGE_ROWS)
    status = node_status(visit.node)
    return visit.page(
        "worklist.html",
        found=found,
        text=text,
        group=group,
        page=page,
        pages=math.ceil(found.total / PAGE_ROWS),
        status=status,
        counts={name: sum(status.jobs[state] for state in states or State) for name, states in GROUPS.items()},
        link=lambda group, page=1: _address(key if text else "", group, page),
        longest=LONGEST_SEARCH,
    )


def search(visit: Visit) -> Response:
    """Posted, as the words may be a patient's name."""
    text = visit.field("text").strip()
    if len(text) > LONGEST_SEARCH or not text.isprintable():
        raise InputError(f"A search is one line of at most {LONGEST_SEARCH} characters.")
    key = visit.session.remember_search(text) if text else ""
    return RedirectResponse(_address(key, _group(visit.field("show")), 1), 303)


def audit_trail(visit: Visit) -> Response:
    page = visit.number("page")
    events = audit.events(visit.node.database, offset=(page - 1) * PAGE_ROWS, limit=PAGE_ROWS + 1)
    return visit.page("audit.html", events=events[:PAGE_ROWS], page=page, more=len(events) > PAGE_ROWS)


def _group(name: str) -> str:
    return name if name in GROUPS else "all"


def _address(search_key: str, group: str, page: int) -> str:
    query = {"search": search_key, "show": group != "all" and group, "page": page > 1 and page}
    return f"/?{urlencode({name: value for name, value in query.items() if value})}".rstrip("?")
