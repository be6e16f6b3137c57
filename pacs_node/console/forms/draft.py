"""A form in someone's hands, and how it is merged into a file that others may have changed meanwhile."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import FormData

from pacs_node.config.references import Place
from pacs_node.config_file import ConfigError
from pacs_node.console.forms.fields import Group, Values, all_fields, differing
from pacs_node.console.forms.yaml_edit import changed, value_at
from pacs_node.console.forms.yaml_text import values as yaml_values
from reconstruction.errors import InputError

GENERAL = ""
"""In place of a field's name, for a problem of the whole form."""

_values = TypeAdapter(Values)


@dataclass(frozen=True)
class Draft:
    groups: Sequence[Group]
    base: Values
    """What the file said when the form was opened. Only fields that differ from it are written."""
    values: Values
    problems: dict[str, str] = field(default_factory=dict)

    @classmethod
    def submitted(cls, groups: Sequence[Group], form: FormData) -> Draft:
        try:
            base = _values.validate_json(str(form.get("base")))
        except ValidationError as error:
            raise InputError("The form is incomplete. Open the page again.") from error
        typed = {one.name: one.typed(form) for one in all_fields(groups)}
        problems = {one.name: text for one in all_fields(groups) if (text := one.problem(typed[one.name]))}
        return cls(groups, base, typed, problems)

    @property
    def edited(self) -> list[str]:
        return differing(self.values, self.base)

    def rebased(self, current: Values) -> Draft:
        """Takes in what others have saved. Where both changed one field, its user must see that and save again."""
        mine = {name: self.values[name] for name in self.edited}
        clashes = {
            name: f"someone else has just set this to “{', '.join(current[name])}”; save again to use yours"
            for name in differing(mine, current)
            if current[name] != self.base.get(name)
        }
        return Draft(self.groups, current, current | mine, self.problems | clashes)

    def applied(self, text: str, entry: Place) -> str:
        """The file's text with the edited fields written into `entry`, which is made if it is not there."""
        edits = {
            one.place: one.written(self.values[one.name]) for one in all_fields(self.groups) if one.name in self.edited
        }
        if value_at(yaml_values(text), entry) is None:
            whole: dict[str, object] = {}
            for (first, *rest), value in edits.items():
                if value is not None:
                    whole[first] = {**(value_at(whole, (first,)) or {}), rest[0]: value} if rest else value
            return changed(text, entry, whole)
        for place, value in edits.items():
            text = changed(text, (*entry, *place), value)
            if value is None and value_at(yaml_values(text), (*entry, *place[:-1])) == {} and place[:-1]:
                text = changed(text, (*entry, *place[:-1]), None)  # an empty `tls:` would still turn TLS on
        return text

    def refused(self, error: InputError, entry: Place) -> Draft:
        """Each of the validator's problems goes beside the field that caused it."""
        prefix, problems = ".".join(map(str, entry)), dict(self.problems)
        for _, setting, text in error.problems if isinstance(error, ConfigError) else ():
            name = next((one for one in self.values if f"{setting}.".startswith(f"{prefix}.{one}.")), GENERAL)
            problems.setdefault(name, text if name or not setting else f"{setting}: {text}")
        return replace(self, problems=problems or {GENERAL: str(error)})


def fingerprint(values: Values) -> str:
    """So that nobody removes an entry that has changed since they saw it."""
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]
