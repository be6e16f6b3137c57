"""One request, with all that a page's function needs to answer it."""

from __future__ import annotations

from dataclasses import dataclass, field

from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from pacs_node.console.config_editor import ConfigEditor
from pacs_node.console.pages import render
from pacs_node.console.sessions import Session, Sessions
from pacs_node.console.throttle import Throttle
from pacs_node.console.users import ADMINISTRATOR
from pacs_node.node import Node
from pacs_node.store import audit
from pacs_node.store.tables import User

MOST_DIGITS = 9
"""Of a number in an address: any such number fits a database's integer."""


@dataclass(frozen=True)
class Console:
    """What outlives a request."""

    editor: ConfigEditor
    sessions: Sessions = field(default_factory=Sessions)
    throttle: Throttle = field(default_factory=Throttle)


@dataclass(frozen=True)
class Call:
    """From anybody."""

    request: Request
    form: FormData
    console: Console
    node: Node

    @property
    def is_live(self) -> bool:
        """Whether a page is refreshing itself."""
        return "x-live" in self.request.headers

    @property
    def address(self) -> str:
        return self.request.client.host if self.request.client else ""

    def field(self, name: str) -> str:
        return str(self.form.get(name, ""))

    def query(self, name: str) -> str:
        return self.request.query_params.get(name, "")

    def number(self, name: str) -> int:
        """From the path or the query; 1 if it is in neither."""
        text = self.request.path_params.get(name) or self.query(name) or "1"
        if not (text.isascii() and text.isdigit() and len(text) <= MOST_DIGITS and int(text)):
            raise HTTPException(404)
        return int(text)

    def page(self, template: str, status: int = 200, /, **values: object) -> Response:
        return render(template, status, values)


@dataclass(frozen=True)
class Visit(Call):
    """From a user who is logged in."""

    session: Session
    user: User

    @property
    def is_administrator(self) -> bool:
        return self.user.role == ADMINISTRATOR

    def page(self, template: str, status: int = 200, /, **values: object) -> Response:
        message = None
        if not self.is_live:
            message, self.session.message = self.session.message, None
        return render(template, status, {"visit": self, "message": message, **values})

    def go(self, address: str, message: str, tone: str = "good") -> Response:
        self.session.message = tone, message
        return RedirectResponse(address, 303)

    def audit(self, action: str, job: int | None = None, detail: str = "") -> None:
        audit.record(self.node.database, self.user.name, action, job, detail)
