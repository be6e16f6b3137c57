import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pacs_node.console.forms.yaml_edit import changed, swapped, value_at
from pacs_node.console.forms.yaml_text import values
from reconstruction.errors import InputError

TEXT = """\
# The node in the basement.
listener: {ae_title: NO, callers: [007]}  # not false, and not 7

destinations:
  pacs:   # the main archive
    host: "pacs #1"
    port: 4242        # ask the PACS team

rules:
  # About the first.
  - name: first   # its name
    planes:
    - axial  # always
    # between planes
    - coronal
    match:
    send_to: [pacs]

  # About the second.
  - {name: second, send_to: [pacs]}

# About the console.
console:
  port: 8080"""
PLACES = [
    ("listener", "ae_title"),
    ("listener", "port"),
    ("destinations", "pacs"),
    ("destinations", "other"),
    ("console", "port"),
    ("console", "tls", "key"),
    ("rules", 0, "name"),
    ("rules", 0, "planes"),
    ("rules", 0, "send_to"),
    ("rules", 0, "match", "attributes", "Modality"),
    ("rules", 1, "quiet_seconds"),
]
WORDS = st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1) | st.sampled_from(
    ["*FETAL*", "a: b", "# no", "null", "~", "NO", "007", "&a", "!!python/none", "- x", "[", "{a}", "'", "<<", " x "]
)


def comments(text):
    return set(re.findall(r"# [a-zA-Z][a-zA-Z0-9 ,.]{4,}", text))


def test_a_changed_value_leaves_every_other_byte_alone():
    assert changed(TEXT, ("destinations", "pacs", "port"), "104") == TEXT.replace("4242", "104") + "\n"


def test_a_new_rule_goes_before_the_heading_of_the_next_section():
    rule = {"name": "third", "match": {"attributes": {"StudyDescription": "*FETAL*"}}, "send_to": ["pacs"]}
    added = "  - name: third\n    match:\n      attributes:\n        StudyDescription: '*FETAL*'\n    send_to: [pacs]\n"
    assert (
        changed(TEXT, ("rules", 2), rule)
        == TEXT.replace("\n# About the console", f"{added}\n# About the console") + "\n"
    )


def test_removing_a_rule_keeps_the_comments():
    text = changed(TEXT, ("rules", 0), None)
    assert [rule["name"] for rule in values(text)["rules"]] == ["second"]
    assert comments(text) == comments(TEXT)


def test_a_moved_rule_takes_its_heading_along():
    text = swapped(TEXT, "rules", 0)
    assert "rules:\n  # About the second.\n  - {name: second" in text
    assert "\n\n  # About the first.\n  - name: first" in text
    assert swapped(text, "rules", 0) == TEXT + "\n"
    assert swapped("rules: [{name: a}, {name: b}] # kept", "rules", 0) == "rules: [{name: b}, {name: a}] # kept\n"


@settings(max_examples=120)
@given(st.lists(st.tuples(st.sampled_from(PLACES), st.none() | WORDS | st.lists(WORDS, max_size=2)), max_size=4))
def test_any_edits_keep_all_comments_and_users_text_stays_text(edits):
    text = TEXT
    for place, value in edits:
        text = changed(text, place, value)
        assert value_at(values(text), place) == value
    assert comments(text) >= comments(TEXT)
    assert values(text)["listener"]["callers"] == ["007"]


def test_an_edit_never_reaches_another_rule_through_an_anchor():
    text = "rules:\n- name: a\n  match: &both\n    callers: [X]\n- name: b\n  match: *both\n"
    first, second = values(changed(text, ("rules", 1, "match", "callers"), ["Y"]))["rules"]
    assert (first["match"], second["match"]) == ({"callers": ["X"]}, {"callers": ["Y"]})
    with pytest.raises(InputError, match="anchor"):
        changed(text, ("rules", 0, "match", "callers"), ["Y"])
