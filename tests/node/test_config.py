import re

import pytest

from pacs_node.config import Rule
from pacs_node.config_file import ConfigError, load_config
from pacs_node.rules import matching_rules
from tests.dicom.files import image
from tests.helpers import REPOSITORY

CLEAN = """\
data_dir: data
listener: {ae_title: FETALSVR, host: 127.0.0.1, port: 11112, callers: [SCANNER]}
console: {port: 8080}
destinations:
  pacs: {ae_title: PACS, host: 127.0.0.1, port: 4242}
rules:
  - {name: fetal-brain, quiet_seconds: 300, send_to: [pacs]}
"""


@pytest.fixture
def load(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "node.yaml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "node.yaml")

    return from_text


def test_the_example_and_the_manuals_configurations_load(load):
    assert load_config(REPOSITORY / "config/example.yaml").rules[0].send_to == ("pacs",)
    examples = re.findall(r"```yaml\n(.*?)```", (REPOSITORY / "docs/configuration.md").read_text(), re.DOTALL)
    assert examples
    assert all(load(example).rules for example in examples)


def test_defaults_are_safe_and_data_dir_is_beside_the_file(load, tmp_path):
    config = load(CLEAN.replace("ae_title: FETALSVR, host: 127.0.0.1, port: 11112, ", ""))
    assert (config.listener.host, config.data_dir) == ("127.0.0.1", tmp_path / "data")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(load, encoding):
    assert load(CLEAN.replace("\n", "\r\n"), encoding) == load(CLEAN)


def test_titles_that_look_like_other_types_stay_text(load):
    assert load(CLEAN.replace("[SCANNER]", "[NO, 007, 1e3]")).listener.callers == ("NO", "007", "1e3")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("quiet_seconds", "quiet_second", "line 7: rules.0.quiet_second: this is not a setting"),
        (
            "quiet_seconds: 300",
            "reconstruction: {refin: no}",
            "line 7: rules.0.reconstruction.refin: this is not a setting",
        ),
        ("4242", "99999", "line 5: destinations.pacs.port"),
        ("[pacs]", "[archive]", "line 7: rules.0.send_to: archive is not under destinations"),
        ("[pacs]", "pacs", "line 7: rules.0.send_to: this must be a list"),
        ("[SCANNER]", "[]", "line 2: listener.callers"),
        (", callers: [SCANNER]", "", "line 2: listener.callers: this setting is required"),
        ("PACS,", "A_TITLE_THAT_IS_TOO_LONG,", "1 to 16 plain ASCII"),
        ("quiet_seconds: 300", "match: {attributes: {Sex: F}}", "not a DICOM keyword"),
        ("quiet_seconds: 300", "match: {callers: [OTHER]}", "can never call"),
        ("console: {port: 8080}", "data_dir: other", "data_dir is set twice"),
        ("data_dir: data", "data_dir: ''", "line 1: data_dir"),
        ("  pacs:", "\tpacs:", "at line 5"),
        (CLEAN, "", "data_dir: this setting is required"),
        (CLEAN, "[" * 5000, "nested too deeply"),
        (CLEAN, "#" * 300_000, "the limit"),
        (
            CLEAN,
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "over 20,000 values",
        ),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named(load, old, new, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        load(CLEAN.replace(old, new))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"absent\.yaml cannot be read"):
        load_config(tmp_path / "absent.yaml")


@pytest.mark.parametrize(
    ("match", "expected"),
    [
        ({}, True),
        ({"callers": ["MR1"]}, True),
        ({"callers": ["MR2"]}, False),
        ({"attributes": {"StudyDescription": "*fetal [1]*"}}, True),
        ({"attributes": {"StudyDescription": "fetal"}}, False),
        ({"attributes": {"ImageType": "PRIMARY", "Modality": "M?"}}, True),
        ({"callers": ["MR1"], "attributes": {"StationName": "?*"}}, False),
    ],
)
def test_a_rule_matches_when_all_its_conditions_do(match, expected):
    rule = Rule(name="rule", match=match, send_to=["pacs"])
    assert bool(matching_rules([rule], "MR1", image(StudyDescription="MR Fetal [1] brain"))) is expected
