"""Which rule an exam follows, and which of its images that rule uses."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from pydicom import Dataset

from pacs_node.attributes import matches
from pacs_node.config import Rule

NO_RULE = "No rule matches the exam. Add one, and retry the job."
NOT_FETAL = "The patient is male or a young child, so this is not a fetal exam."


def matching_rules(rules: Sequence[Rule], caller: str, called: str, header: Dataset) -> set[str]:
    return {
        rule.name
        for rule in rules
        if (not rule.match.callers or caller in rule.match.callers)
        and (not rule.match.called or called in rule.match.called)
        and all(matches(header, name, patterns) for name, patterns in rule.match.attributes.items())
        and not any(matches(header, name, patterns) for name, patterns in rule.match.unless.items())
    }


def first_rule(rules: Sequence[Rule], names: Collection[str | None]) -> Rule | None:
    return next((rule for rule in rules if rule.name in names), None)


def reason_to_leave_out(rule: Rule, header: Dataset) -> str | None:
    for name, patterns in rule.series.include.items():
        if not matches(header, name, patterns):
            return f"the rule {rule.name} does not include its {name}"
    for name, patterns in rule.series.exclude.items():
        if matches(header, name, patterns):
            return f"the rule {rule.name} excludes its {name}"
    return None
