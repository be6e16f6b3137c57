"""Listing, editing, trying, ordering and removing rules."""

from __future__ import annotations

from dataclasses import dataclass, replace

from starlette.exceptions import HTTPException
from starlette.responses import Response

from pacs_node import dry_run, worklist
from pacs_node.config import Config, Rule
from pacs_node.console.forms.draft import GENERAL, Draft, fingerprint
from pacs_node.console.forms.fields import Values, shown_values
from pacs_node.console.forms.layouts import rule_layout
from pacs_node.console.forms.yaml_edit import changed, swapped
from pacs_node.console.visit import Visit
from pacs_node.store.tables import Job
from reconstruction.errors import InputError

RECENT_JOBS = 10
"""Every header of each is read while the user waits."""
GONE = "Someone else has just renamed or removed this rule."


@dataclass(frozen=True)
class Trial:
    job: Job
    routing: dry_run.Routing | None
    problem: str = ""


def show(visit: Visit) -> Response:
    config = visit.node.config
    rules = [(rule, _values(config, rule)) for rule in config.rules]
    return visit.page("rules.html", rules=rules, fingerprint=fingerprint, broken=visit.console.editor.problem())


def edit(visit: Visit) -> Response:
    config, name = visit.console.editor.read().config, visit.query("name")
    if (rule := config.rule_named(name)) is None and name:
        raise HTTPException(404, "There is no rule of that name.")
    values = _values(config, rule)
    return _form(visit, name, Draft(rule_layout(config), values, values))


def submit(visit: Visit) -> Response:
    """Saves the draft, or tries it on recent exams."""
    editor, name, place = visit.console.editor, visit.field("original"), ("rules", -1)
    draft = Draft.submitted(rule_layout(visit.node.config), visit.form)
    try:
        with editor.editing() as edition:
            config, rule = edition.config, edition.config.rule_named(name)
            if rule is None and name:
                draft = Draft(draft.groups, _values(config, None), draft.values)
                return _form(visit, "", replace(draft, problems={GENERAL: f"{GONE} Save again to add it anew."}))
            if (draft := draft.rebased(_values(config, rule))).problems:
                return _form(visit, name, draft)
            place = "rules", config.rules.index(rule) if rule else len(config.rules)
            text = draft.applied(edition.text, place)
            drafted = editor.check(text)
            if rule is None and visit.field("position") == "first":
                for number in reversed(range(len(config.rules))):
                    text = swapped(text, "rules", number)
                drafted = editor.check(text)
            if visit.field("action") == "save":
                editor.save(text)
                saved = draft.values["name"][0]
                visit.audit("rule changed" if rule else "rule added", detail=f"{saved}: {', '.join(draft.edited)}")
                return visit.go("/rules", f"The rule {saved} is saved.")
    except InputError as error:
        return _form(visit, name, draft.refused(error, place))
    recent = worklist.search(visit.node, limit=RECENT_JOBS).jobs
    return _form(visit, name, draft, [_trial(visit, drafted, job) for job in recent])


def move(visit: Visit) -> Response:
    """One place up."""
    with visit.console.editor.editing() as edition:
        names, name = [rule.name for rule in edition.config.rules], visit.field("name")
        if name not in names[1:] or names[names.index(name) - 1] != visit.field("above"):
            return visit.go("/rules", "Someone else has just changed the order. Nothing was moved.", "bad")
        visit.console.editor.save(swapped(edition.text, "rules", names.index(name) - 1))
    visit.audit("rule moved", detail=f"{name}: before {visit.field('above')}")
    return visit.go("/rules", f"{name} now comes before {visit.field('above')}.")


def remove(visit: Visit) -> Response:
    with visit.console.editor.editing() as edition:
        config, rule = edition.config, edition.config.rule_named(visit.field("name"))
        if rule is None or fingerprint(_values(config, rule)) != visit.field("seen"):
            return visit.go("/rules", "Someone else has just changed this rule. Nothing was removed.", "bad")
        if len(config.rules) == 1:
            return visit.go("/rules", "The node needs one rule. Add another before you remove this one.", "bad")
        visit.console.editor.save(changed(edition.text, ("rules", config.rules.index(rule)), None))
    visit.audit("rule removed", detail=rule.name)
    return visit.go("/rules", f"The rule {rule.name} is removed.")


def _values(config: Config, rule: Rule | None) -> Values:
    """With no rule, the schema's defaults."""
    return shown_values(rule_layout(config), rule or Rule.model_construct())


def _trial(visit: Visit, draft: Config, job: Job) -> Trial:
    try:
        return Trial(job, dry_run.on_job(visit.node, draft, job))
    except InputError as error:
        return Trial(job, None, str(error))


def _form(visit: Visit, original: str, draft: Draft, trials: list[Trial] | None = None) -> Response:
    return visit.page("rule.html", 422 if draft.problems else 200, original=original, draft=draft, trials=trials)
