"""Listing, editing, testing and removing destinations."""

from __future__ import annotations

from dataclasses import replace

from starlette.exceptions import HTTPException
from starlette.responses import Response

from pacs_node import actions, worklist
from pacs_node.config import Config
from pacs_node.console.forms.draft import GENERAL, Draft, fingerprint
from pacs_node.console.forms.fields import Values, shown_values
from pacs_node.console.forms.layouts import DESTINATION_LAYOUTS
from pacs_node.console.forms.yaml_edit import changed
from pacs_node.console.visit import Visit
from pacs_node.status import node_status
from pacs_node.store.states import State
from reconstruction.errors import InputError

LIST = "/destinations"


def show(visit: Visit) -> Response:
    config = visit.node.config
    return visit.page(
        "destinations.html",
        config=config,
        seen={name: _fingerprint(config, name) for name in config.destinations},
        undelivered=node_status(visit.node).undelivered,
        broken=visit.console.editor.problem(),
    )


def edit(visit: Visit) -> Response:
    config, name = visit.console.editor.read().config, visit.query("name")
    if name and name not in config.destinations:
        raise HTTPException(404, "There is no destination of that name.")
    kind = _kind(config.destinations[name].kind if name else visit.query("kind"))
    values = _values(config, kind, name)
    return _form(visit, kind, name, Draft(DESTINATION_LAYOUTS[kind], values, values))


def submit(visit: Visit) -> Response:
    """Saves the draft, or tests the connection that it describes."""
    editor, kind, original = visit.console.editor, _kind(visit.field("kind")), visit.field("original")
    name, draft = original or visit.field("name").strip(), Draft.submitted(DESTINATION_LAYOUTS[kind], visit.form)
    try:
        with editor.editing() as edition:
            existing = edition.config.destinations.get(name)
            if original and (existing is None or existing.kind != kind):
                problem = "Someone else has just removed this destination. Save again to add it anew."
                empty = _values(edition.config, kind, "")
                return _form(visit, kind, "", Draft(draft.groups, empty, draft.values, {GENERAL: problem}))
            if not original and (existing or not name or not name.isprintable()):
                problem = "give it a name that no other destination has"
                return _form(visit, kind, "", replace(draft, problems=draft.problems | {"name": problem}))
            if (draft := draft.rebased(_values(edition.config, kind, original))).problems:
                return _form(visit, kind, original, draft)
            text = draft.applied(edition.text, ("destinations", name))
            drafted = editor.check(text)
            if visit.field("action") == "save":
                editor.save(text)
                action = "destination changed" if original else "destination added"
                visit.audit(action, detail=f"{name} ({drafted.destinations[name].address}): {', '.join(draft.edited)}")
                return visit.go(LIST, f"The destination {name} is saved.")
    except InputError as error:
        return _form(visit, kind, original, draft.refused(error, ("destinations", name)))
    text, tone = _echo(visit, drafted, name)
    visit.session.message = tone, f"{text} The draft is not saved yet."
    return _form(visit, kind, original, draft)


def echo(visit: Visit) -> Response:
    return visit.go(LIST, *_echo(visit, visit.node.config, visit.field("name")))


def remove(visit: Visit) -> Response:
    name = visit.field("name")
    with visit.console.editor.editing() as edition:
        config = edition.config
        if name not in config.destinations or _fingerprint(config, name) != visit.field("seen"):
            return visit.go(LIST, "Someone else has just changed this destination. Nothing was removed.", "bad")
        if rules := [rule.name for rule in config.rules if name in rule.send_to]:
            return visit.go(LIST, f"Take {name} out of these rules first: {', '.join(rules)}.", "bad")
        if _is_awaited(visit, name):
            return visit.go(LIST, f"Exams are still waiting for {name}. Send or reject them first.", "bad")
        visit.console.editor.save(changed(edition.text, ("destinations", name), None))
    visit.audit("destination removed", detail=name)
    return visit.go(LIST, f"The destination {name} is removed.")


def _echo(visit: Visit, config: Config, name: str) -> tuple[str, str]:
    try:
        return actions.echo(replace(visit.node, config=config), visit.user.name, name), "good"
    except InputError as error:
        return str(error), "bad"


def _is_awaited(visit: Visit, name: str) -> bool:
    """A held volume would be released to it."""
    status = node_status(visit.node)
    held = worklist.search(visit.node, states=[State.HELD], limit=status.jobs[State.HELD]).jobs
    return bool(status.undelivered.get(name)) or any(name in job.send_to for job in held)


def _kind(kind: str) -> str:
    if kind not in DESTINATION_LAYOUTS:
        raise HTTPException(404)
    return kind


def _values(config: Config, kind: str, name: str) -> Values:
    return shown_values(DESTINATION_LAYOUTS[kind], config.destinations.get(name))


def _fingerprint(config: Config, name: str) -> str:
    return fingerprint(_values(config, config.destinations[name].kind, name))


def _form(visit: Visit, kind: str, original: str, draft: Draft) -> Response:
    return visit.page("destination.html", 422 if draft.problems else 200, kind=kind, original=original, draft=draft)
