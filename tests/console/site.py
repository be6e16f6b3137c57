"""A site with a console, and a user's HTTP client for it."""

import itertools
import threading
import time
from contextlib import contextmanager
from html.parser import HTMLParser

import httpx
from argon2 import PasswordHasher

from pacs_node.config import Destination
from pacs_node.config_file import load_config
from pacs_node.console.config_editor import ConfigEditor
from pacs_node.console.server import prepare
from pacs_node.console.visit import Console
from pacs_node.loopback import HOST, free_port
from pacs_node.node import open_node
from pacs_node.store import audit
from pacs_node.store.tables import Job, User

PASSWORD = "a long test password"
CHEAP_HASH = PasswordHasher(time_cost=1, memory_cost=8, parallelism=1).hash(PASSWORD)
"""A hash carries its own cost, so the tests' many logins are quick."""
CONFIG = """\
# The site's own notes.
data_dir: data
listener: {{ae_title: FETALSVR, port: {listener}, callers: [SCANNER, MR2]}}

destinations:
  pacs:
    ae_title: PACS
    host: 127.0.0.1
    port: {pacs}  # ask the PACS team

rules:
  # For the second scanner.
  - name: fetal-brain
    match: {{callers: [MR2]}}
    quiet_seconds: 300  # longer than planning takes
    send_to: [pacs]

# Loopback only.
console:
  port: {console}
"""


class Site:
    def __init__(self, folder):
        self.path, self.log, self.pacs_port, self.port = (
            folder / "node.yaml",
            folder / "node.log",
            free_port(),
            free_port(),
        )
        self.listener = Destination(ae_title="FETALSVR", host=HOST, port=free_port())
        self.path.write_text(CONFIG.format(listener=self.listener.port, pacs=self.pacs_port, console=self.port))
        self.url, self.node, self._studies = f"http://{HOST}:{self.port}", open_node(self.config), itertools.count()
        with self.node.database.begin() as session:
            session.add_all(
                User(name=role, role=role, password_hash=CHEAP_HASH) for role in ("administrator", "reader")
            )

    @property
    def config(self):
        return load_config(self.path)

    @contextmanager
    def console(self):
        """The real server, in a thread, with no node behind it."""
        server, listening = prepare(Console(ConfigEditor(self.path)))
        thread = threading.Thread(target=server.run, args=([listening],))
        thread.start()
        try:
            yield
        finally:
            server.should_exit = True
            thread.join()

    def add_job(self, **columns):
        key = f"{next(self._studies):032x}"
        job = Job(
            **{"exam": key, "study": key, "version": 1, "state": "delivered", "received_at": time.time()} | columns
        )
        with self.node.database.begin() as session:
            session.add(job)
        return job.id

    def job(self, number):
        with self.node.database.read() as session:
            return session.get(Job, number)

    def events(self, job=None):
        return [(event.user, event.action) for event in audit.events(self.node.database, job)]


class Client(httpx.Client):
    def __init__(self, url, **options):
        super().__init__(base_url=url, trust_env=False, follow_redirects=True, timeout=120, **options)

    def log_in(self, name, password=PASSWORD, **fields):
        return self.submit(self.get("/login"), "/login", name=name, password=password, **fields)

    def submit(self, page, address, number=0, /, **fields):
        """Posts a form of `page` as a browser would, with `fields` typed into it."""
        return self.post(address, data=Page(page.text).forms[address][number] | fields)

    def press(self, address, /, **fields):
        return self.post(address, data=Page(self.get("/account").text).forms["/logout"][0] | fields)


class Page(HTMLParser):
    """What a browser makes of an answer: its tags, its text, and the values that each form would post."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.forms, self._open = set(), "", {}, None
        self.feed(html)

    def handle_starttag(self, tag, pairs):
        self.tags.add(tag)
        found, self._open = dict(pairs), (tag, dict(pairs))
        if tag == "form":
            self._form = {}
            self.forms.setdefault(found.get("action"), []).append(self._form)
        elif tag == "select":
            self._select = found.get("name")
        elif tag == "input" and "name" in found and found.get("type") != "checkbox":
            self._form[found["name"]] = found.get("value", "")
        elif tag == "input" and "name" in found and "checked" in found:
            self._form.setdefault(found["name"], []).append(found.get("value", "on"))

    def handle_data(self, data):
        self.text += data
        (tag, found), self._open = self._open or (None, {}), None
        if tag == "textarea":
            self._form[found["name"]] = data
        elif tag == "option" and "selected" in found:
            self._form[self._select] = found.get("value", data)

    def handle_endtag(self, tag):
        self._open = None
