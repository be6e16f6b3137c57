"""Every address of the console and who may use it, in one table."""

from __future__ import annotations

from pathlib import Path

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from pacs_node.console.access import Handler, Who, answer
from pacs_node.console.views import destinations, exam, health, images, login, rules, worklist
from pacs_node.console.visit import Console, Visit

MOST_BODY_BYTES = 256 * 1024
HEADERS = [
    (
        "Content-Security-Policy",
        "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    ),
    ("Cache-Control", "no-store"),  # a reading room's computer is shared
    ("Referrer-Policy", "no-referrer"),
    ("X-Content-Type-Options", "nosniff"),
]
"""On every answer."""


def _not_found(visit: Visit) -> Response:
    raise HTTPException(404)


ROUTES: list[tuple[str, str, Who, Handler]] = [
    ("GET", "/healthz", Who.ANYBODY, health.healthz),
    ("GET", "/metrics", Who.ANYBODY, health.metrics),
    ("GET", "/login", Who.ANYBODY, login.show),
    ("POST", "/login", Who.ANYBODY, login.log_in),
    ("POST", "/logout", Who.READER, login.log_out),
    ("GET", "/session", Who.READER, login.still_in),
    ("GET", "/account", Who.READER, login.account),
    ("POST", "/account", Who.READER, login.change_password),
    ("GET", "/", Who.READER, worklist.show),
    ("POST", "/search", Who.READER, worklist.search),
    ("GET", "/exams/{job}", Who.READER, exam.show),
    ("POST", "/exams/{job}", Who.READER, exam.act),
    ("GET", "/exams/{job}/volume", Who.READER, images.volume_geometry),
    ("GET", "/exams/{job}/volume/greys", Who.READER, images.volume_greys),
    ("GET", "/exams/{job}/volume/support", Who.READER, images.volume_support),
    ("GET", "/exams/{job}/stacks/{name}", Who.READER, images.stack_geometry),
    ("GET", "/exams/{job}/stacks/{name}/greys", Who.READER, images.stack_greys),
    ("GET", "/exams/{job}/files/{name}", Who.READER, images.download),
    ("GET", "/status", Who.READER, health.show),
    ("GET", "/rules", Who.READER, rules.show),
    ("GET", "/rules/edit", Who.ADMINISTRATOR, rules.edit),
    ("POST", "/rules/edit", Who.ADMINISTRATOR, rules.submit),
    ("POST", "/rules/move", Who.ADMINISTRATOR, rules.move),
    ("POST", "/rules/remove", Who.ADMINISTRATOR, rules.remove),
    ("GET", "/destinations", Who.READER, destinations.show),
    ("GET", "/destinations/edit", Who.ADMINISTRATOR, destinations.edit),
    ("POST", "/destinations/edit", Who.ADMINISTRATOR, destinations.submit),
    ("POST", "/destinations/echo", Who.ADMINISTRATOR, destinations.echo),
    ("POST", "/destinations/remove", Who.ADMINISTRATOR, destinations.remove),
    ("GET", "/audit", Who.ADMINISTRATOR, worklist.audit_trail),
    ("GET", "/{name:path}", Who.READER, _not_found),
]


def create_app(console: Console) -> Starlette:
    def route(method: str, path: str, who: Who, handler: Handler) -> Route:
        async def endpoint(request: Request) -> Response:
            async with request.form(max_files=0) as form:
                return await run_in_threadpool(answer, console, who, handler, request, form)

        return Route(path, endpoint, methods=[method])

    # The login page needs the style sheet. These files are the same at every site.
    static = Mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    return Starlette(routes=[static, *(route(*row) for row in ROUTES)], max_body_size=MOST_BODY_BYTES)
